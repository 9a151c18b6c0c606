// Loads a storageState file in Playwright, prints what the site then shows, and writes the file anew.
const [library, executablePath, site, from, to] = process.argv.slice(2);
(async () => {
  const browser = await require(library).chromium.launch({ executablePath });
  const context = await browser.newContext({ storageState: from });
  const page = await context.newPage();
  await page.goto(site + "/page/keep");
  console.log(await page.getByText("kept:").textContent());
  await page.goto(site + "/home");
  console.log(await page.textContent("p"));
  await context.storageState({ path: to, indexedDB: true });
  await browser.close();
})();

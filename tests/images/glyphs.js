// Draws each character, and puts a hash of its pixels in the title.
const characters = { han1: "中", han2: "文", kana: "あ", hangul: "한", emoji1: "😀", emoji2: "🌍", unassigned: "\u0378", blank: " " };

/** @param {string} character */
function draw(character) {
  const context = new OffscreenCanvas(64, 64).getContext("2d");
  context.font = "40px sans-serif";
  context.fillText(character, 4, 48);
  const { data } = context.getImageData(0, 0, 64, 64);
  return {
    Pixels: data.reduce((hash, byte) => (Math.imul(hash, 31) + byte) | 0, 0),
    Coloured: data.some((red, i) => i % 4 === 0 && Math.abs(red - data[i + 2]) > 100),
  };
}

document.title = JSON.stringify(Object.fromEntries(Object.entries(characters).map(([name, character]) => [name, draw(character)])));

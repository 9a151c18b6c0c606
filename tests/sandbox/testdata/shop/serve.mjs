// Serves the shop with Vite on a free port of localhost, and prints its URL. Arguments: a key and a certificate, for https.
import {readFileSync} from 'node:fs';
import {json} from 'node:stream/consumers';
import react from '@vitejs/plugin-react';
import {createServer} from 'vite';

/** @type {import('vite').Plugin} */
const api = {
  name: 'api',
  configureServer({middlewares}) {
    middlewares.use('/api/cart', async (request, response) => {
      const {currency} = await json(request);
      response.writeHead(currency === 'EUR' ? 200 : 500, {'Content-Type': 'application/json', 'Cache-Control': 'no-store'});
      response.end(JSON.stringify(currency === 'EUR' ? {items: ['tea', 'cups']} : {error: `no rate for ${currency}; try EUR`}));
    });
  },
};

const [key, cert] = process.argv.slice(2).map(path => readFileSync(path));
const server = await createServer({
  configFile: false, logLevel: 'error', cacheDir: '.cache/node_modules/.vite', plugins: [react(), api],
  optimizeDeps: {include: ['react-dom/client']},
  server: {port: 0, https: key && {key, cert}},
});
await server.listen();
console.log(`${key ? 'https' : 'http'}://localhost:${server.httpServer.address().port}`);

// Serves as a dedicated, a shared and a service worker.
async function work([job, origin]) {
  if (!job.endsWith('socket')) return fetch(`${origin}/w/${job}`, { method: 'POST', body: 'x' }).catch(() => {});
  await new Promise((end) => {
    const socket = new WebSocket(`${origin.replace('http', 'ws')}/w/${job}`);
    socket.onopen = socket.onerror = end;
  });
}

onmessage = (e) => work(e.data).then(() => (e.source || self).postMessage('tried'));
self.onconnect = ({ ports: [port] }) => { port.onmessage = (e) => work(e.data).then(() => port.postMessage('tried')); };

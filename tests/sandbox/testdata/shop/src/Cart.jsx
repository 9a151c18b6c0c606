import {useState} from 'react';

export default function Cart() {
  const [clicks, setClicks] = useState(0);
  const [view, setView] = useState(null);

  async function load() {
    setClicks(clicks + 1);
    const response = await fetch('/api/cart', {method: 'POST', body: JSON.stringify({currency: 'EURO'})});
    const cart = await response.json();
    setView(<p>{cart.items.length} items</p>);
  }

  return (
    <main>
      <h1>Cart, asked for {clicks} time(s)</h1>
      <button onClick={load}>Show cart</button>
      {view}
    </main>
  );
}

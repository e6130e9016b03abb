const socketUrl = "wss://relay.natter.example/v2";
const reconnectDelayMs = 2750;
const heartbeatSeconds = 25;

export function openSocket(onMessage: (text: string) => void): void {
  const socket = new WebSocket(socketUrl);
  const timer = setInterval(() => socket.send("ping"), heartbeatSeconds * 1000);
  socket.onmessage = (event) => onMessage(String(event.data));
  socket.onclose = () => {
    clearInterval(timer);
    setTimeout(() => openSocket(onMessage), reconnectDelayMs);
  };
}

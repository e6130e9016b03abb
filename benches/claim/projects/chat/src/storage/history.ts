const storageKey = "natter.transcript";
const historyLimit = 80;

export function saveHistory(messages: string[]): void {
  localStorage.setItem(storageKey, JSON.stringify(messages.slice(-historyLimit)));
}

export const maxMessageLength = 640;
export const placeholderText = "Ask us anything";

export function stripEmoji(text: string): string {
  return text.replace(/\p{Extended_Pictographic}/gu, "");
}

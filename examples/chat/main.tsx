// A chat page for the `service` example. React writes all text as text, so no model's markup runs.
import { Chat, useChat } from "@ai-sdk/react";
import * as ai from "ai";
import { type ReactElement, useState } from "react";
import { createRoot } from "react-dom/client";

type Part = ai.UIMessage["parts"][number];

// The address holds the conversation's id, so a reload finds it again.
location.hash ||= crypto.randomUUID();
const id = location.hash.slice(1);
const path = `/api/chat/${encodeURIComponent(id)}`;
const earlier = await fetch(path);
const chat = new Chat<ai.UIMessage>({
  id,
  messages: earlier.ok ? await earlier.json() : [],
  sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
});

function Call({ part }: { part: ai.ToolUIPart | ai.DynamicToolUIPart }): ReactElement {
  const result = part.errorText ?? part.output;
  return (
    <div className="call" data-state={part.state}>
      <b>{ai.getToolName(part)}</b> <span className="state">{part.state.replace("-", " ")}</span>
      <pre>{JSON.stringify(part.input)}</pre>
      {result !== undefined && <pre>{typeof result === "string" ? result : JSON.stringify(result)}</pre>}
      {part.state === "approval-requested" && (
        <>
          <button onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: true })}>Approve</button>{" "}
          <button onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: false })}>Deny</button>
        </>
      )}
    </div>
  );
}

function Shown({ part }: { part: Part }): ReactElement | null {
  if (ai.isToolUIPart(part)) return <Call part={part} />;
  if (part.type === "text" || part.type === "reasoning") return <p className={part.type}>{part.text}</p>;
  return null;
}

function Page(): ReactElement {
  const { messages, status, error } = useChat({ chat, resume: true });
  const [text, setText] = useState("");
  const isBusy = status === "submitted" || status === "streaming";
  function send(): void {
    void chat.sendMessage({ text });
    setText("");
  }
  return (
    <>
      {messages.map((message) => (
        <div key={message.id} className={message.role}>
          {message.parts.map((part, index) => <Shown key={index} part={part} />)}
        </div>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={send}>
        <input aria-label="Message" value={text} onChange={(event) => setText(event.target.value)} autoFocus />
        <button disabled={isBusy || !text.trim()}>Send</button>
        {isBusy && <button type="button" onClick={() => fetch(`${path}/stop`, { method: "POST" })}>Stop</button>}
        {!isBusy && messages.length > 0 && <button type="button" onClick={() => chat.regenerate()}>Regenerate</button>}
      </form>
    </>
  );
}

createRoot(document.getElementById("chat")!).render(<Page />);

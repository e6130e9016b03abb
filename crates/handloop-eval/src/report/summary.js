
/** @type {(rate: number) => string} */
const percent = (rate) => `${(rate * 100).toFixed(1)}%`;

/** @type {(bar: Json) => HTMLElement} */
function chartBar({ variant, label, rate, interval: [low, high] }) {
  const [range, point] = [make("div", "range"), make("div", "point")];
  Object.assign(range.style, { left: percent(low), width: percent(high - low) });
  point.style.left = percent(rate);
  const track = make("div", "track", range, point);
  track.role = "img";
  track.title = track.ariaLabel = `${percent(rate)}, with a 95% interval from ${percent(low)} to ${percent(high)}`;
  return make("div", "bar", make("span", "", variant), track, label);
}

/** @type {(run: Run, at: number) => (Node | string)[]} */
function trialLine(run, at) {
  const buttons = ["Left", "Right"].map((side, pane) => {
    const button = make("button", "", side);
    button.onclick = () => (panes[pane].choose(at), byId("player").scrollIntoView());
    return button;
  });
  const guessed = run.guessed.length ? ` (guessed ${run.guessed.join(", ")})` : "";
  const answer = run.answer.length > 300 ? `${run.answer.slice(0, 300)}…` : run.answer;
  return [
    run.variant, run.case, `${run.run}`, make("span", run.grade, run.grade + guessed), run.tools.join(", "), `${run.tokens}`,
    make("div", "answer", answer || make("span", "quiet", `No answer: ${run.ending}`)), ...buttons,
  ];
}

/** @param {Json} summary */
function showSummary({ verdicts, chart, grid, notes, tools }) {
  /** @type {(lines: string[]) => HTMLElement[]} */
  const items = (lines) => lines.map((line) => make("li", "", line));
  byId("verdicts").append(...items(verdicts));
  for (const { measure, bars } of chart) byId("chart").append(make("h3", "", measure), ...bars.map(chartBar));
  const axis = make("div", "axis quiet", ...["0%", "50%", "100%"].map((it) => make("span", "", it)));
  byId("chart").append(make("div", "bar", make("span", "quiet", "95% intervals"), axis));
  byId("counts").append(table(grid));
  byId("notes").append(...items(notes));
  byId("sample").hidden = !notes.length;
  for (const { variant, costs, findings } of tools) {
    byId("tools").append(make("div", "scroll", make("h3", "", variant), table(costs), make("ul", "quiet", ...items(findings))));
  }
  const header = ["Variant", "Case", "Run", "Grade", "Tools reached", "Tokens", "Answer", "Show", ""];
  byId("trials").append(table([header, ...data.runs.map(trialLine)]));
  byId("summary").hidden = byId("details").hidden = false;
}

if (data.summary) showSummary(data.summary);

//! An agent that starts from the best passages for a question, and must answer from what it was shown.

use handloop::{LoopBuilder, Message, Step};
use handloop_agents::Grounded;
use handloop_examples::passages_for_prompt;
use handloop_fs::Workspace;

const INSTRUCTIONS: &str = "You answer questions about the files of a project, from the lines \
    that tools return. Answer briefly, with the exact names and values. If the lines do not show \
    the answer, search again with other words. If you cannot find it, say so. Never guess.";
const REMINDER: &str = "If the text above has the answer, give it in one short sentence. If it \
    does not, search with other words.";

pub fn agent(builder: LoopBuilder, workspace: &Workspace) -> LoopBuilder {
    builder
        .instructions(INSTRUCTIONS)
        .tool(workspace.find_passages())
        .tools(workspace.reading_tools())
        .first_look(passages_for_prompt)
        // The first look has made the call that a small model would have to be led to.
        .choose_first(false)
        .prepare_step(remind)
        .hooks(Grounded::new())
        .stop_runaways(true)
}

/// After a page of passages, a small model has forgotten its instructions.
fn remind(step: &mut Step<'_>) {
    if step.number() == 1 {
        step.set_messages([step.messages(), &[Message::user(REMINDER)]].concat());
    }
}

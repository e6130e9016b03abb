//! The places where the host can see and change what the loop does.

mod answer;
mod calls;
mod closures;
mod interface;
mod outgoing;
mod prompt;
mod step;

pub use answer::Answer;
pub use calls::{AfterTool, BeforeTool};
pub(crate) use closures::Closure;
pub use closures::OrHalt;
pub use interface::Hooks;
pub(crate) use interface::places_of;
pub use outgoing::Outgoing;
pub use prompt::Prompt;
pub use step::Step;

//! Ready-made agents for [handloop], and the checks that they are built from.
//!
//! The loop does all that needs no model: it finds the code, runs the test, undoes what did not help and
//! looks again. So a small model gets far, and a strong one keeps all its tools.
//!
//! ```
//! use handloop::{Loop, testing::ScriptedModel};
//! use handloop_agents::Answerer;
//! use handloop_fs::Workspace;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("app.toml"), "port = 8080\n")?;
//! let builder = Loop::builder(ScriptedModel::new().text("The port is 8080."));
//! let agent = Answerer::new(&Workspace::open(&folder)?).equip(builder).build()?;
//! assert_eq!(agent.prompt("Which port?").await?.answer(), Some("The port is 8080."));
//! # Ok(()) }
//! ```

// Layer: the agents, and a model for them.
mod answerer;
mod coder;
#[cfg(any(feature = "local", feature = "providers"))]
mod model_spec;

// Layer: the checks.
mod checks;

// Layer: every sentence that they say to a model, and the forms that it fills.
mod filled;
mod wording;

pub use answerer::{Answerer, passages_for_prompt};
pub use checks::{Grounded, MustPass};
pub use coder::{Coder, test_command};
#[cfg(any(feature = "local", feature = "providers"))]
pub use model_spec::ModelSpec;

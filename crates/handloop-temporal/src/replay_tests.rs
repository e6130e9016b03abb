//! Histories that releases have recorded. A run in flight at an upgrade is replayed just like this.

use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::workflow::RunWorkflow;

const COMMANDS: &str = include_str!("../tests/golden/v1-every-command.json");
const DECISIONS: &str = include_str!("../tests/golden/v1-more-decisions.json");
const LONG: &str = include_str!("../tests/golden/v1-continued.json");

async fn replays(history: &str) -> Result<(), String> {
    let options = WorkflowReplayerOptions::new().register_workflow::<RunWorkflow>().unwrap();
    let replayer = WorkflowReplayer::new(options.build()).unwrap();
    let history = WorkflowHistory::from_json(history.as_bytes()).unwrap();
    replayer.replay_workflow(history).await.map(drop).map_err(|why| format!("{why:?}"))
}

#[tokio::test]
async fn recorded_histories_replay() {
    assert_eq!(replays(COMMANDS).await, Ok(()));
    assert_eq!(replays(DECISIONS).await, Ok(()));
    assert_eq!(replays(LONG).await, Ok(()));
}

#[tokio::test]
async fn a_history_of_other_code_does_not() {
    assert!(replays(&COMMANDS.replace("handloop.step", "handloop.leap")).await.is_err());
}

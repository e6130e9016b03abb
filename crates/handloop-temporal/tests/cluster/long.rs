use handloop::{Value, serde_json};

use crate::fleet::{record, with_fleet};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_thousand_steps_cost_the_same_each() {
    with_fleet("long::a_thousand_steps_cost_the_same_each", async |fleet| {
        let _workers = [fleet.worker(), fleet.worker()];
        fleet.ledger.until("ready", 2).await;
        let id = fleet.start(&["read"; 1000].join(" ")).await;
        let run = fleet.client.wait(&id).await.unwrap();
        assert_eq!((run.answer(), run.replies().count()), (Some("Done."), 1001));

        // Each worker reads each record once, and one more with each read.
        let reads: Vec<usize> =
            fleet.ledger.lines("read ").iter().map(|line| line.parse().unwrap()).collect();
        let read: usize = reads.iter().sum();
        println!("{read} records read, of {}", run.records().len());
        assert!(read <= 2 * run.records().len() + reads.len() + 50);

        let (mut execution, mut sizes) = (String::new(), Vec::new());
        loop {
            let json = fleet.history(&id, &execution).await;
            let history: Value = serde_json::from_slice(&json).unwrap();
            let events = history["events"].as_array().unwrap();
            let is_step = |event: &&Value| {
                event["attributes"]["ActivityTaskScheduledEventAttributes"].is_object()
            };
            assert!(events.len() < 1100);
            let steps = events.iter().filter(is_step).count();
            sizes.insert(0, json.len() / steps);
            println!("an execution of {steps} steps has {} events", events.len());
            let start = &events[0]["attributes"]["WorkflowExecutionStartedEventAttributes"];
            match start["continued_execution_run_id"].as_str() {
                Some(earlier) if !earlier.is_empty() => execution = earlier.into(),
                _ => break record("v1-continued.json", &json),
            }
        }
        println!("bytes of history a step, as JSON, in each execution: {sizes:?}");
        assert!(sizes.len() > 5 && sizes[sizes.len() - 2] < sizes[0] * 11 / 10);
    })
    .await;
}

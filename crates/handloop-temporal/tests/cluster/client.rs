use handloop::{Change, Decision, Run, RunState, Status, Stop, ToolOutput, json};
use handloop_temporal::ErrorKind;

use crate::{
    agent::agent,
    fleet::{record, with_fleet},
};

fn statuses(run: &Run) -> Vec<Status> {
    run.messages()
        .iter()
        .flat_map(|message| message.results())
        .map(|result| result.status())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_script_gives_the_same_conversation_as_in_process() {
    with_fleet("client::a_script_gives_the_same_conversation_as_in_process", async |fleet| {
        let (script, client) = ("read guarded nonesuch guarded guarded write", &fleet.client);
        let agent = agent(&fleet.ledger);
        let mut local = agent.prompt(script).await.unwrap();
        let _workers = [fleet.worker(), fleet.worker()];
        let id = fleet.start(script).await;

        for decision in 0..3 {
            let (call, _) = fleet.held(&id).await;
            local.handle().steer(format!("hint{decision}"));
            client.steer(&id, format!("hint{decision}")).await.unwrap();
            let decided = match decision {
                0 => (local.approve(&call), client.decide(&id, &call, Decision::Approve).await),
                1 => (
                    local.deny(&call, "No."),
                    client.decide(&id, &call, Decision::Deny("No.".into())).await,
                ),
                _ => (
                    local.supply(&call, "Mine."),
                    client.decide(&id, &call, Decision::Supply("Mine.".into())).await,
                ),
            };
            assert!(matches!(decided, (Ok(()), Ok(()))));
            agent.run(&mut local).await.unwrap();
        }
        assert_eq!(fleet.answer(&id).await, "Done. hint0 hint1 hint2");

        local.push("more");
        agent.run(&mut local).await.unwrap();
        assert!(!json!(client.get(&id).await.unwrap()).to_string().contains("forbidden"));
        client.follow_up(&id, "more").await.unwrap();
        let remote = client.wait(&id).await.unwrap();
        assert_eq!((remote.messages(), remote.outcome()), (local.messages(), local.outcome()));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn every_command_can_reach_one_workflow() {
    with_fleet("client::every_command_can_reach_one_workflow", async |fleet| {
        let (_worker, client) = (fleet.worker(), &fleet.client);
        let id = fleet.start("guarded guarded guarded hang read").await;
        client.decide(&id, &fleet.held(&id).await.0, Decision::Deny("No.".into())).await.unwrap();
        client
            .decide(&id, &fleet.held(&id).await.0, Decision::Supply("Mine.".into()))
            .await
            .unwrap();
        client.decide(&id, &fleet.held(&id).await.0, Decision::Approve).await.unwrap();
        fleet.ledger.until("wrote ", 2).await;
        client.steer(&id, "one").await.unwrap();
        client.cancel(&id).await.unwrap();
        client.follow_up(&id, "two").await.unwrap();

        let run = client.wait(&id).await.unwrap();
        assert_eq!(run.answer(), Some("Done. one two"));
        let expected = [Status::Denied, Status::Ok, Status::Ok, Status::Interrupted, Status::Ok];
        assert_eq!(statuses(&run), expected);
        record("v1-every-command.json", &fleet.history(&id, "").await);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn answers_arguments_failures_and_changes_reach_a_workflow() {
    with_fleet("client::answers_arguments_failures_and_changes_reach_a_workflow", async |fleet| {
        let (_worker, client) = (fleet.worker(), &fleet.client);
        let id = fleet.start("ask guarded guarded guarded read").await;
        client
            .decide(&id, &fleet.held(&id).await.0, Decision::Fill(json!({"which": 2})))
            .await
            .unwrap();
        client
            .decide(&id, &fleet.held(&id).await.0, Decision::ApproveWith(json!({"mine": 1})))
            .await
            .unwrap();
        client
            .decide(&id, &fleet.held(&id).await.0, Decision::Fail("It broke.".into()))
            .await
            .unwrap();
        let withdrawing = ToolOutput::text("Mine.").with_change(Change::Withdraw("read".into()));
        client.decide(&id, &fleet.held(&id).await.0, Decision::Supply(withdrawing)).await.unwrap();

        let run = client.wait(&id).await.unwrap();
        assert_eq!(
            statuses(&run),
            [Status::Ok, Status::Ok, Status::Failed, Status::Ok, Status::Failed]
        );
        assert_eq!(run.turn_calls().next().unwrap().1.text(), r#"{"which":2}"#);
        record("v1-more-decisions.json", &fleet.history(&id, "").await);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_cancel_ends_a_run_that_is_unstarted_asking_or_paused() {
    with_fleet("client::a_cancel_ends_a_run_that_is_unstarted_asking_or_paused", async |fleet| {
        let client = &fleet.client;
        let cancelled = async |id: &str| {
            let run = client.wait(id).await.unwrap();
            assert_eq!(run.outcome().unwrap().stop(), Stop::Cancelled);
            statuses(&run)
        };
        let unstarted = fleet.start("write").await;
        client.cancel(&unstarted).await.unwrap();
        let _worker = fleet.worker();
        assert_eq!(cancelled(&unstarted).await, []);

        let asking = fleet.start("stall").await;
        fleet.ledger.until("asked", 1).await;
        client.cancel(&asking).await.unwrap();
        assert_eq!(cancelled(&asking).await, []);

        // This one through Temporal's own cancel, as from its web page.
        let paused = fleet.start("guarded").await;
        fleet.held(&paused).await;
        let workflow = fleet.workflow_id(&paused);
        let workflow =
            fleet.sdk().await.get_workflow_handle::<temporalio_client::UntypedWorkflow>(workflow);
        workflow.cancel(Default::default()).await.unwrap();
        assert_eq!(cancelled(&paused).await, [Status::Skipped]);

        client.resume(&unstarted).await.unwrap();
        assert_eq!(fleet.answer(&unstarted).await, "Done.");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn temporal_does_not_retry_a_model_and_the_host_can() {
    with_fleet("client::temporal_does_not_retry_a_model_and_the_host_can", async |fleet| {
        let _worker = fleet.worker();
        let id = fleet.start("read fail").await;
        let error = fleet.client.wait(&id).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Failed && error.to_string().contains("too busy"),
            "{error}"
        );
        assert_eq!(fleet.ledger.lines("asked").len(), 1);

        fleet.ledger.note("go");
        fleet.client.resume(&id).await.unwrap();
        assert_eq!(fleet.answer(&id).await, "Done.");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn mistakes_are_refused_and_large_messages_get_through() {
    with_fleet("client::mistakes_are_refused_and_large_messages_get_through", async |fleet| {
        let client = &fleet.client;
        let id = fleet.start("read").await;
        client.start(&fleet.checks(), &id, "read").await.unwrap();
        assert_eq!(client.get(&id).await.unwrap().state(), RunState::Active);
        for (refused, kind) in [
            (client.start(&fleet.checks(), &id, "write").await, ErrorKind::Exists),
            (client.steer("nonesuch", "Hello?").await, ErrorKind::NotFound),
            (client.wait("nonesuch").await.map(drop), ErrorKind::NotFound),
            (client.decide(&id, "c00000001", Decision::Approve).await, ErrorKind::Decision),
            (client.steer(&id, "x".repeat(1 << 20)).await, ErrorKind::TooLarge),
        ] {
            assert_eq!(refused.unwrap_err().kind(), kind);
        }

        // Together they are more than one payload can hold.
        for number in 1..=4 {
            client.steer(&id, format!("{number}{}", "x".repeat(700_000))).await.unwrap();
        }
        let _worker = fleet.worker();
        assert_eq!(fleet.answer(&id).await, "Done. 1 2 3 4");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn guardrails_and_a_handoff_outlive_their_worker() {
    with_fleet("client::guardrails_and_a_handoff_outlive_their_worker", async |fleet| {
        fleet.ledger.note("guardrails");
        let (first, client) = (fleet.worker(), &fleet.client);
        let refused = fleet.start("forbidden").await;
        assert_eq!(fleet.answer(&refused).await, "No.");
        assert!(!json!(client.get(&refused).await.unwrap()).to_string().contains("forbidden"));
        let id = fleet.start("transfer_to_other guarded_other").await;
        let (call, _) = fleet.held(&id).await;
        drop(first);

        let _second = fleet.worker();
        client.decide(&id, &call, Decision::ApproveWith(json!({"mine": 1}))).await.unwrap();
        let run = client.wait(&id).await.unwrap();
        assert_eq!((run.agent(), statuses(&run)), (Some("other"), vec![Status::Ok; 2]));
        assert!(run.turn_calls().last().unwrap().1.text().contains("mine"));

        client.follow_up(&id, "forbidden").await.unwrap();
        assert_eq!(fleet.answer(&id).await, "No.");
        client.follow_up(&id, "more").await.unwrap();
        assert_eq!(fleet.answer(&id).await, "Done. more");
        client.follow_up(&id, "outage").await.unwrap();
        client.cancel(&id).await.unwrap();
        assert!(!json!(client.wait(&id).await.unwrap()).to_string().contains("outage"));
        client.follow_up(&refused, "write").await.unwrap();
        assert_eq!(fleet.answer(&refused).await, "Done.");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_client_reads_only_what_is_new_unless_the_name_has_another_run() {
    let name = "client::a_client_reads_only_what_is_new_unless_the_name_has_another_run";
    with_fleet(name, async |fleet| {
        let (_worker, client) = (fleet.worker(), &fleet.client);
        let id = fleet.start("read write read write read write").await;
        let first = client.wait(&id).await.unwrap();
        assert_eq!(client.get(&id).await.unwrap().records(), first.records());
        assert!(first.records().len() > 20);
        assert_eq!(fleet.ledger.lines("fetched ").pop().unwrap(), "8");

        let url = std::env::var("HANDLOOP_TEST_POSTGRES").unwrap() + "/postgres";
        let store = handloop_postgres::Postgres::connect(url).await.unwrap();
        store.delete(&id).await.unwrap();
        let mut other = Run::new("read write read write read write read");
        other.skip_screening();
        other.keep_in(store.journal(&id)).await.unwrap();
        agent(&fleet.ledger).run(&mut other).await.unwrap();
        assert_eq!(client.get(&id).await.unwrap().records(), other.records());
    })
    .await;
}

use std::{
    collections::BTreeSet,
    process::{Command, Stdio},
    time::Duration,
};

use handloop::{Decision, Hold, Run};
use tokio::time::sleep;

use crate::fleet::{Fleet, Process, with_fleet};

/// Decides each unknown outcome as an operator would, by looking in the ledger. Returns how many.
async fn see_through(fleet: &Fleet, id: &str) -> usize {
    for decided in 0.. {
        let run = fleet.client.wait(id).await.unwrap();
        let Some(call) = run.held().next() else {
            assert_eq!(run.answer(), Some("Done."));
            return decided;
        };
        assert_eq!(call.hold(), Hold::Interrupted);
        match fleet.ledger.lines(&format!("wrote {}-{}", run.id(), call.id())).is_empty() {
            true => fleet.client.decide(id, call.id(), Decision::Approve).await.unwrap(),
            false => fleet
                .client
                .decide(id, call.id(), Decision::Supply("It was written.".into()))
                .await
                .unwrap(),
        }
    }
    unreachable!()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn two_hundred_runs_finish_while_workers_are_killed() {
    with_fleet("crashes::two_hundred_runs_finish_while_workers_are_killed", async |fleet| {
        let mut ids = Vec::new();
        for _ in 0..200 {
            ids.push(fleet.start("write read write write").await);
        }
        let mut workers = [(); 3].map(|()| fleet.worker());
        for kill in 1..=12 {
            fleet.ledger.until("wrote ", kill * 30).await;
            workers[kill % 3] = fleet.worker();
        }
        let mut decided = 0;
        for batch in ids.chunks(50) {
            let batch = batch.iter().map(|id| see_through(&fleet, id));
            decided += futures::future::join_all(batch).await.into_iter().sum::<usize>();
        }
        let writes = fleet.ledger.lines("wrote ");
        println!("{} writes, {decided} unknown outcomes decided", writes.len());
        assert_eq!((writes.len(), BTreeSet::from_iter(&writes).len()), (600, 600));
        assert!(decided > 0, "no kill fell inside a write");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn what_was_sent_applies_once_however_often_its_step_is_tried() {
    let test = "crashes::what_was_sent_applies_once_however_often_its_step_is_tried";
    with_fleet(test, async |fleet| {
        let (worker, client) = (fleet.worker(), &fleet.client);
        let id = fleet.start("guarded_hang").await;
        let (call, _) = fleet.held(&id).await;
        // All of these go with one step, and the second approval is a double click.
        worker.signal("-STOP");
        client.steer(&id, "once").await.unwrap();
        client.decide(&id, &call, Decision::Approve).await.unwrap();
        let copy = client.get(&id).await.unwrap();
        client.decide(&id, &call, Decision::Approve).await.unwrap();
        assert_eq!(copy.held().count(), 1);
        worker.signal("-CONT");

        fleet.ledger.until("wrote ", 1).await;
        drop(worker);
        let _worker = fleet.worker();
        assert_eq!(fleet.held(&id).await, (call.clone(), Hold::Interrupted));
        client.decide(&id, &call, Decision::Deny("It was written.".into())).await.unwrap();
        assert_eq!(fleet.answer(&id).await, "Done. once");
        assert_eq!(fleet.ledger.lines("wrote ").len(), 1);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_worker_that_was_given_up_on_starts_no_call() {
    with_fleet("crashes::a_worker_that_was_given_up_on_starts_no_call", async |fleet| {
        // With no other worker, nobody has appended, and the journal alone would let it go on.
        let worker = fleet.worker();
        let id = fleet.start("stall").await;
        fleet.ledger.until("asked", 1).await;
        worker.signal("-STOP");
        sleep(Duration::from_secs(6)).await;
        fleet.ledger.note("go");
        worker.signal("-CONT");

        assert_eq!(fleet.answer(&id).await, "Done.");
        let openings = fleet.ledger.lines("in opening ");
        assert!(openings.len() == 1 && openings[0] != "1", "{openings:?}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_slow_step_keeps_its_worker_even_through_a_shutdown() {
    with_fleet("crashes::a_slow_step_keeps_its_worker_even_through_a_shutdown", async |fleet| {
        let mut leaving = fleet.worker();
        let id = fleet.start("hang").await;
        fleet.ledger.until("wrote ", 1).await;
        leaving.signal("-TERM");
        let _worker = fleet.worker();
        sleep(Duration::from_secs(7)).await;
        fleet.ledger.note("go");
        assert_eq!(fleet.answer(&id).await, "Done.");
        assert!(leaving.0.wait().unwrap().success());
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Temporal: .ci/cluster"]
async fn a_journal_that_fails_does_not_have_the_model_asked_again() {
    with_fleet(
        "crashes::a_journal_that_fails_does_not_have_the_model_asked_again",
        async |fleet| {
            ["go", "full"].iter().for_each(|line| fleet.ledger.note(line));
            let _worker = fleet.worker();
            let id = fleet.start("stall").await;
            fleet.ledger.until("asked", 1).await;
            sleep(Duration::from_secs(4)).await;
            fleet.ledger.note("freed");
            assert_eq!(fleet.answer(&id).await, "Done.");
            assert_eq!(fleet.ledger.lines("asked").len(), 1);
        },
    )
    .await;
}

/// A server of the test's own, which keeps its state in the ledger's folder.
async fn server(fleet: &Fleet, port: &str) -> Process {
    let temporal = || {
        let mut command = Command::new("temporal");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let mut start = temporal();
    start.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]);
    let server =
        Process(start.arg("--db-filename").arg(fleet.ledger.0.join("db")).spawn().unwrap());
    let probe = format!("operator namespace describe -n default --address 127.0.0.1:{port}");
    while !temporal().args(probe.split(' ')).status().unwrap().success() {
        sleep(Duration::from_millis(200)).await;
    }
    server
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, and `temporal` on the path: .ci/cluster"]
async fn an_approval_survives_a_restart_of_everything() {
    with_fleet("crashes::an_approval_survives_a_restart_of_everything", async |fleet| {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let first = server(&fleet, &port.to_string()).await;
        let fleet = fleet.moved_to(format!("http://127.0.0.1:{port}")).await;
        let workers = [fleet.worker(), fleet.worker()];
        let (before, after) = (fleet.start("guarded").await, fleet.start("guarded").await);
        let (call, _) = fleet.held(&before).await;
        fleet.held(&after).await;

        drop(workers);
        fleet.client.decide(&before, &call, Decision::Approve).await.unwrap();
        drop(first);
        let _second = server(&fleet, &port.to_string()).await;
        let _worker = fleet.worker();
        fleet.client.decide(&after, &call, Decision::Approve).await.unwrap();
        for id in [before, after] {
            let run: Run = fleet.client.wait(&id).await.unwrap();
            assert_eq!(run.answer(), Some("Done."));
            assert_eq!(fleet.ledger.lines(&format!("wrote {}", run.id())).len(), 1);
        }
    })
    .await;
}

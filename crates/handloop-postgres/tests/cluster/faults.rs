use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use handloop::{ErrorKind, Run};
use handloop_postgres::Postgres;

use crate::{
    relay::{Fault, relay},
    support::*,
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: .ci/cluster"]
async fn of_two_replicas_that_resume_a_run_one_starts_the_call() {
    let url = database("").await;
    let (one, other) = tokio::try_join!(Postgres::connect(&url), Postgres::connect(&url)).unwrap();
    for round in 0..100 {
        let (id, (agent, writes)) = (round.to_string(), writer(1));
        let agent = agent.ask_before_changes().build().unwrap();
        let mut run = prompted(&one, &id).await;
        agent.run(&mut run).await.unwrap();
        run.approve(run.held().next().unwrap().id()).unwrap();
        run.save().await.unwrap();

        let runs =
            tokio::try_join!(Run::open(one.journal(&id)), Run::open(other.journal(&id))).unwrap();
        let [first, second] = <[Run; 2]>::from(runs).map(|mut run| {
            let agent = agent.clone();
            tokio::spawn(async move { agent.run(&mut run).await.err().map(|error| error.kind()) })
        });
        let errors: Vec<_> =
            [first.await.unwrap(), second.await.unwrap()].into_iter().flatten().collect();
        assert_eq!((errors, writes.load(SeqCst)), (vec![ErrorKind::Conflict], 1));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: .ci/cluster"]
async fn a_connection_lost_at_any_message_loses_nothing_and_doubles_nothing() {
    let direct = database("").await;
    let (url, network) = relay(&direct).await;
    let store = Postgres::builder(url).max_connections(1).timeout(Duration::from_secs(2));
    let store = store.connect().await.unwrap();
    let witness = Postgres::connect(direct).await.unwrap();
    for fault in [Fault::Cut, Fault::Unanswered, Fault::Silent] {
        for nth in 1.. {
            let (id, (agent, writes)) = (format!("{fault:?} {nth}"), writer(1));
            // So that the fault falls among the appends, on a connection that is already open.
            agent_on(&store, &format!("{id} before")).await;
            {
                let network = &mut *network.lock().unwrap();
                network.fault = Some((network.messages + nth, fault));
            }
            let mut run = prompted(&store, &id).await;
            agent.build().unwrap().run(&mut run).await.unwrap();
            assert_eq!(Run::open(witness.journal(&id)).await.unwrap().records(), run.records());
            assert_eq!((run.answer(), writes.load(SeqCst)), (Some("Done."), 1));
            if network.lock().unwrap().fault.take().is_some() {
                assert!(nth > 8, "the run had only {nth} messages");
                break;
            }
        }
    }
}

async fn agent_on(store: &Postgres, id: &str) {
    writer(0).0.build().unwrap().run(&mut prompted(store, id).await).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: .ci/cluster"]
async fn a_late_step_moves_no_more_bytes_than_an_early_one() {
    let (url, network) = relay(&database("").await).await;
    let store = Postgres::builder(url).max_connections(1).connect().await.unwrap();
    let agent = writer(1000).0.build().unwrap();
    // Two replicas take turns, so each must read the other's step.
    let mut runs =
        [prompted(&store, "long").await, Run::open(store.journal("long")).await.unwrap()];
    let mut totals = Vec::new();
    for step in 0..1000 {
        runs[step % 2].catch_up().await.unwrap();
        assert_eq!(agent.step(&mut runs[step % 2]).await.unwrap(), None);
        totals.push(network.lock().unwrap().bytes);
    }
    let (early, late) = ((totals[110] - totals[10]) / 100, (totals[999] - totals[899]) / 100);
    println!("bytes to and from PostgreSQL a step: {early} early, {late} late");
    assert!(late < early * 105 / 100);
    assert_eq!(Run::open(store.journal("long")).await.unwrap().records(), runs[1].records());
}

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use handloop::{
    FileJournal, Loop, ModelError, ModelErrorKind, ToolOutput, testing::ScriptedModel, tool_fn,
};
use handloop_eval::{Case, Count, ErrorKind, Experiment, Grade, Results};
use tempfile::tempdir;

use crate::support::{answering, pair, port, right_for, table};

#[tokio::test]
async fn variants_are_interleaved_and_take_turns_to_go_first() {
    let (out, seen) = (tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let experiment = pair(out.path()).runs(2);
    experiment
        .on_progress(move |progress| log.lock().unwrap().push(progress.to_string()))
        .run()
        .await
        .unwrap();
    let expected = [
        "0/4",
        "1/4 good, port, run 1: success",
        "2/4 bad, port, run 1: failure",
        "3/4 bad, port, run 2: failure",
        "4/4 good, port, run 2: success",
    ];
    assert_eq!(*seen.lock().unwrap(), expected);
}

#[tokio::test]
async fn as_many_trials_run_at_once_as_allowed_and_no_more() {
    let out = tempdir().unwrap();
    let state = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0), tokio::sync::Barrier::new(3)));
    let shared = state.clone();
    let meet = tool_fn("meet", "Waits for two others.", move |()| {
        let state = shared.clone();
        async move {
            state.1.fetch_max(state.0.fetch_add(1, SeqCst) + 1, SeqCst);
            state.2.wait().await;
            tokio::time::sleep(Duration::from_millis(20)).await;
            state.0.fetch_sub(1, SeqCst);
            Ok(ToolOutput::text("7421"))
        }
    });
    let experiment = Experiment::new("test", &out).case(port()).runs(9).concurrency(3);
    let experiment = experiment.variant("only", move |_| {
        let model = ScriptedModel::new().call("meet", "{}").text("7421");
        Ok(Loop::builder(model).tool(meet.clone()).build()?)
    });
    let results = tokio::spawn(experiment.run()).await.unwrap().unwrap();
    assert_eq!((results.rows().len(), state.1.load(SeqCst)), (9, 3));
}

#[tokio::test]
async fn a_dropped_experiment_resumes_and_can_be_counted_again() {
    let out = tempdir().unwrap();
    let stalled = Arc::new(tokio::sync::Notify::new());
    let signal = stalled.clone();
    let first = Experiment::new("test", &out).case(port()).runs(5).variant("good", move |trial| {
        if trial.seed() < 3 {
            return answering("7421, the first time");
        }
        signal.notify_one();
        Ok(Loop::builder(ScriptedModel::new().hang()).build()?)
    });
    tokio::select! {
        _ = first.run() => panic!("the third trial never ends"),
        () = stalled.notified() => {}
    }
    let before = table(out.path());

    let results = pair(out.path()).runs(5).run().await.unwrap();
    assert!(table(out.path()).starts_with(&before));
    assert_eq!(results.rows().iter().filter(|row| row.answer.contains("first")).count(), 2);
    assert_eq!(table(out.path()).lines().count(), 11);
    assert_eq!(Results::load(&out).await.unwrap().rows(), results.rows());
    for row in results.rows() {
        let run = FileJournal::load(out.path().join(&row.journal)).await.unwrap();
        assert_eq!(run.answer(), Some(&*row.answer));
    }
}

#[tokio::test]
async fn trials_of_another_setup_are_not_mixed_in() {
    let out = tempdir().unwrap();
    pair(out.path()).runs(1).run().await.unwrap();
    let before = table(out.path());
    let base = || Experiment::new("test", &out).runs(2);
    let reworded = base().case(port()).variant("good", |_| {
        Ok(Loop::builder(ScriptedModel::new()).instructions("Be brief.").build()?)
    });
    let regraded = base().case(port().with_facts(["tcp"])).variant("good", right_for(1));
    for changed in [reworded, regraded, pair(out.path()).measure_reach("search")] {
        assert_eq!(changed.run().await.unwrap_err().kind(), ErrorKind::Conflict);
    }
    assert_eq!(table(out.path()), before);
}

#[tokio::test]
async fn a_providers_failure_is_counted_apart_but_an_overflow_is_the_variants() {
    let out = tempdir().unwrap();
    let experiment = Experiment::new("test", &out).case(port()).runs(3).variant("it", |trial| {
        let kind = match trial.seed() {
            1 => return answering("7421"),
            2 => ModelErrorKind::Overloaded,
            _ => ModelErrorKind::ContextOverflow,
        };
        let model = ScriptedModel::new().error(ModelError::new(kind, "it broke"));
        Ok(Loop::builder(model).without_compaction().build()?)
    });
    let results = experiment.run().await.unwrap();
    let grades: Vec<_> = results.rows().iter().map(|row| row.grade).collect();
    assert_eq!(grades, [Grade::Success, Grade::Error, Grade::Failure]);
    assert_eq!(results.count("it", Results::SUCCESS), Some(Count::new(1, 2)));
    assert!(results.to_string().contains("failed in 1 of 3 trials"), "{results}");
}

#[tokio::test]
async fn a_trial_goes_on_from_a_forked_step() {
    let look = tool_fn("look", "Looks.", async |()| Ok(ToolOutput::text("port = 7421")));
    let agent = Loop::builder(ScriptedModel::new().call("look", "{}").text("No idea.")).tool(look);
    let recorded = agent.build().unwrap().prompt("Which port?").await.unwrap();

    let (out, model) = (tempdir().unwrap(), ScriptedModel::new().text("7421"));
    let shared = model.clone();
    let experiment = Experiment::new("test", &out)
        .case(Case::forked("lost", &recorded, 1).with_facts(["7421"]))
        .variant("it", move |_| Ok(Loop::builder(shared.clone()).build()?));
    let results = experiment.runs(1).run().await.unwrap();
    assert_eq!(model.requests()[0].messages, recorded.messages()[..3]);
    let row = &results.rows()[0];
    assert_eq!((row.grade, row.steps, row.tools.len(), row.found.len()), (Grade::Success, 1, 0, 1));

    let ended = pair(out.path()).case(Case::forked("ended", &recorded, 2).with_facts(["7421"]));
    assert!(ended.run().await.unwrap_err().to_string().contains("after its run's last step"));
}

#[tokio::test]
async fn mistakes_are_refused_before_any_trial() {
    let out = tempdir().unwrap();
    let pair = || pair(out.path());
    for (experiment, cause) in [
        (pair().case(Case::new("open", "Hello?")), "expects nothing"),
        (pair().case(Case::new("blank", "Hello?").with_facts([" "])), "blank fact"),
        (pair().case(port()), "used twice"),
        (pair().variant("broken", |_| Err("no key".into())), "no key"),
        (pair().runs(0), "at least 1 run"),
        (pair().concurrency(0), "concurrency"),
        (pair().corpus(out.path().join("absent")), "absent"),
        (pair().corpus(out.path()), "also be the output"),
    ] {
        let error = experiment.run().await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(Results::load(&out).await.unwrap().rows(), []);
}

#[tokio::test]
async fn the_assertions_fail_unless_the_trials_show_it() {
    let (few, many) = (tempdir().unwrap(), tempdir().unwrap());
    let few = pair(few.path()).runs(2).run().await.unwrap();
    let many = pair(many.path()).runs(9).run().await.unwrap();
    many.assert_better("good", "bad");
    many.assert_at_least("good", 0.7);
    let wrong: [&(dyn Fn() + std::panic::RefUnwindSafe); 5] = [
        &|| few.assert_better("good", "bad"),
        &|| many.assert_better("bad", "good"),
        &|| many.assert_better("good", "misspelt"),
        &|| few.assert_at_least("good", 0.7),
        &|| many.assert_at_least("misspelt", 0.0),
    ];
    assert!(wrong.into_iter().all(|assertion| std::panic::catch_unwind(assertion).is_err()));
}

#[tokio::test]
async fn a_conversation_goes_on_until_its_case_has_no_more_to_say() {
    let out = tempfile::tempdir().unwrap();
    let case =
        port().with_next_prompt(|run, _| (run.prompts().len() < 2).then(|| "Look again.".into()));
    let experiment = handloop_eval::Experiment::new("test", out.path()).case(case).runs(1).variant(
        "only",
        |_| {
            let model =
                handloop::testing::ScriptedModel::new().text("No idea.").text("It is 7421.");
            Ok(handloop::Loop::builder(model).build()?)
        },
    );
    let results = experiment.run().await.unwrap();
    assert_eq!(
        (results.rows()[0].grade, results.rows()[0].steps),
        (handloop_eval::Grade::Success, 2)
    );
}

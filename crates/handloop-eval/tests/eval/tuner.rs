//! The search for better descriptions, on a model whose habits are known.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use handloop::{
    Deltas, Loop, Model, ModelError, Record, Request, Response, Role, Run, async_trait, json,
    testing::ScriptedModel, tool,
};
use handloop_eval::{Case, Tuner, load_descriptions};
use tempfile::tempdir;

type Log = Mutex<Vec<String>>;

/// Cancels an order.
#[tool]
fn cancel(cancelled: &Log, reference: &str) -> String {
    cancelled.lock().unwrap().push(reference.into());
    "Cancelled.".into()
}

/// It writes a reference in the shop's way if `knows` says so of its tool's definition.
#[derive(Clone)]
struct Clerk {
    knows: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Each prompt that it has read.
    prompts: Arc<Log>,
}

#[async_trait]
impl Model for Clerk {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        let prompt = request.messages()[0].text();
        self.prompts.lock().unwrap().push(prompt.clone());
        let Some(tool) = request.tools().first() else {
            return Ok(Response::text(r#"{"sentence": "Use it to stop an order."}"#));
        };
        if request.messages().last().unwrap().role() != Role::User || request.messages().len() > 1 {
            return Ok(Response::text("Done."));
        }
        let prefix = if (self.knows)(&json!(tool).to_string()) { "ORD-" } else { "" };
        Ok(Response::call("cancel", json!({"reference": prompt.replace("Cancel ", prefix)})))
    }
}

struct Shop {
    clerk: Clerk,
    cancelled: Arc<Log>,
}

impl Shop {
    fn new(knows: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            clerk: Clerk { knows: Arc::new(knows), prompts: Arc::default() },
            cancelled: Arc::default(),
        }
    }

    fn agent(&self) -> Loop {
        Loop::builder(self.clerk.clone())
            .tool(cancel::tool())
            .value(self.cancelled.clone())
            .build()
            .unwrap()
    }

    fn tuner(&self, out: &Path) -> Tuner {
        let agent = self.agent();
        Tuner::new(out, move |_| Ok(agent.clone()))
            .cases(cases(100..106))
            .unseen_cases(cases(200..206))
    }

    fn prompts(&self) -> Vec<String> {
        self.clerk.prompts.lock().unwrap().clone()
    }
}

fn cases(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Case> {
    numbers.map(|number| {
        Case::new(number.to_string(), format!("Cancel {number}"))
            .expect_call("cancel", json!({"reference": format!("ORD-{number}")}))
    })
}

#[tokio::test]
async fn examples_are_proven_on_unseen_cases_and_the_agent_loads_them() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("ORD-")));
    let tuning = shop.tuner(out.path()).run().await.unwrap();
    let proof = tuning.proof().unwrap();
    assert_eq!((proof.gains, proof.losses, proof.is_accepted()), (6, 0, true), "{tuning}");
    assert!(proof.tokens[1] > proof.tokens[0]);
    assert!(shop.cancelled.lock().unwrap().is_empty());
    let prompts = shop.prompts();
    let proof_begins = prompts.iter().position(|prompt| prompt.contains("Cancel 2")).unwrap();
    assert!(prompts[proof_begins..].iter().all(|prompt| prompt.starts_with("Cancel 2")));

    let resumed = shop.tuner(out.path()).run().await.unwrap().to_string();
    assert!(resumed.starts_with(&tuning.to_string()) && resumed.ends_with("were stored earlier."));
    assert_eq!(shop.prompts(), prompts);

    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/descriptions.toml");
    for path in [out.path().join("descriptions.toml"), golden] {
        let builder =
            shop.agent().to_builder().descriptions(load_descriptions(path).await.unwrap());
        builder.build().unwrap().prompt("Cancel 7").await.unwrap();
    }
    assert_eq!(*shop.cancelled.lock().unwrap(), ["ORD-7", "ORD-7"]);
}

#[tokio::test]
async fn each_other_source_can_win() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("with its prefix")));
    let proposal =
        json!({"description": "", "parameters": {"reference": "The number with its prefix."}});
    let reflector = ScriptedModel::new().text(proposal.to_string());
    let tuning = shop.tuner(out.path()).reflect_with(reflector.clone()).run().await.unwrap();
    let wording = &tuning.descriptions().unwrap()["cancel"];
    assert_eq!((wording.parameters.len(), wording.examples.len()), (1, 0));
    assert!(
        reflector.requests()[0].messages[0].text().contains(r#"Expected: {"reference":"ORD-100"}"#)
    );

    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("stop an order")));
    let tuning = shop.tuner(out.path()).run().await.unwrap();
    let description = tuning.descriptions().unwrap()["cancel"].description.as_deref();
    assert_eq!(description, Some("Cancels an order.\nUse it to stop an order."));

    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains(", not ")));
    let tuning = shop.tuner(out.path()).run().await.unwrap();
    let reference = &tuning.descriptions().unwrap()["cancel"].parameters["reference"];
    assert!(reference.starts_with(r#"Write "ORD-100", not "100"."#), "{reference}");
}

#[tokio::test]
async fn a_model_that_only_tosses_a_coin_seldom_gets_new_wording() {
    let (mut tested, mut accepted) = (0, 0);
    for seed in 0..20 {
        let (out, coin) = (tempdir().unwrap(), Mutex::new(fastrand::Rng::with_seed(seed)));
        let tuner = Shop::new(move |_| coin.lock().unwrap().bool()).tuner(out.path());
        let tuning = tuner.rounds(1).run().await.unwrap();
        tested += u32::from(tuning.proof().is_some());
        accepted += u32::from(out.path().join("descriptions.toml").exists());
    }
    assert!(tested >= 5 && accepted <= 1, "{accepted} of {tested}");
}

#[tokio::test]
async fn it_keeps_to_its_budget_and_writes_only_if_allowed() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("ORD-")));
    let tuning =
        shop.tuner(out.path()).max_trials(19).allow_writes(true).run().await.unwrap().to_string();
    assert!(
        tuning.starts_with("Nothing better was found.") && tuning.contains("budget lacks"),
        "{tuning}"
    );
    assert_eq!(shop.cancelled.lock().unwrap().len(), 6);

    let refusal = async |tuner: Tuner| tuner.run().await.unwrap_err().to_string();
    assert!(refusal(shop.tuner(out.path()).max_trials(18)).await.contains("more than 18"));
    assert!(refusal(shop.tuner(out.path()).cases(cases(205..206))).await.contains("is not unseen"));
    fs::write(out.path().join("typo.toml"), "[cancel]\ndescripton = 'x'").unwrap();
    assert!(
        load_descriptions(out.path().join("typo.toml"))
            .await
            .unwrap_err()
            .to_string()
            .contains("descripton")
    );
}

#[tokio::test]
async fn a_folder_gives_no_proof_that_this_search_has_not_earned() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("ORD-")));
    shop.tuner(out.path()).run().await.unwrap().descriptions().unwrap();

    let agent = shop.agent();
    let swapped = Tuner::new(out.path(), move |_| Ok(agent.clone()));
    let swapped = swapped.cases(cases(200..206)).unseen_cases(cases(100..106));
    for tuner in [swapped, shop.tuner(out.path()).allow_writes(true)] {
        assert_eq!(tuner.run().await.unwrap_err().kind(), handloop_eval::ErrorKind::Conflict);
    }
    assert!(out.path().join("descriptions.toml").exists());

    shop.tuner(out.path()).rounds(0).run().await.unwrap();
    assert!(!out.path().join("descriptions.toml").exists());
}

#[tokio::test]
async fn cases_with_a_request_in_common_count_once_in_the_proof() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("ORD-")));
    let longer = (100..112).map(|number| {
        Case::new(format!("{number} and thanks"), format!("Cancel {number}"))
            .expect_call("cancel", json!({"reference": format!("ORD-{number}")}))
            .then("Thanks.")
    });
    let agent = shop.agent();
    let tuner = Tuner::new(out.path(), move |_| Ok(agent.clone()));
    let tuning = tuner.cases(longer.clone()).cases(cases(100..112)).run().await.unwrap();
    assert_eq!(tuning.proof().unwrap().gains, 6, "{tuning}");

    let twice = shop.tuner(out.path()).unseen_cases(cases(200..201));
    assert!(twice.run().await.unwrap_err().to_string().contains("count it twice"));
}

#[tokio::test]
async fn a_case_cannot_begin_with_a_write_that_would_run() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|_| true));
    let run = shop.agent().prompt("Cancel 7").await.unwrap();
    let records =
        run.records().iter().take_while(|record| !matches!(record, Record::Started { .. }));
    let crashed = Run::from_records(records.cloned()).unwrap();
    let case = Case::forked("crashed", &crashed, 1).with_facts(["Done"]);
    let refusal = shop.tuner(out.path()).cases([case]).run().await.unwrap_err();
    assert!(refusal.to_string().contains("could run for real"), "{refusal}");
    assert_eq!(shop.cancelled.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_search_that_a_release_began_goes_on_only_with_its_own_cases() {
    let (out, shop) = (tempdir().unwrap(), Shop::new(|tool| tool.contains("ORD-")));
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/fingerprint");
    fs::copy(golden, out.path().join("fingerprint")).unwrap();
    let refusal = shop.tuner(out.path()).cases(cases(300..301)).run().await.unwrap_err();
    assert_eq!(refusal.kind(), handloop_eval::ErrorKind::Conflict);
    assert!(shop.tuner(out.path()).run().await.unwrap().proof().unwrap().is_accepted());
}

use handloop::{CallContext, Value, json};
use handloop_fs::Skills;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::support::Project;

const PDF: &str =
    "---\nname: pdf\ndescription: >\n  Fills in\n  forms.\n---\nRun scripts/fill.py.\n";

async fn read(skills: &Skills, arguments: Value) -> Result<String, String> {
    let context = CallContext::new().with_output_budget(2000);
    let result = skills.tools()[0].call_with(arguments, context).await;
    result.map(|output| output.as_text().into()).map_err(|error| error.message().into())
}

/// A folder's name, its YAML, and a word of the problem with it.
fn cases() -> Vec<(String, String, Option<&'static str>)> {
    let named =
        |name: &str, problem| (name.into(), format!("name: {name}\ndescription: Helps."), problem);
    let with =
        |name: &str, rest: &str, problem| (name.into(), format!("name: {name}\n{rest}"), problem);
    vec![
        named("plain-1", None),
        named("données", None),
        named("2048", None),
        named(&"a".repeat(64), None),
        named(&"a".repeat(65), Some("limit is 64")),
        named("Upper", Some("lower case")),
        named("two--hyphens", Some("hyphen")),
        named("ends-", Some("hyphen")),
        named("under_score", Some("hyphen")),
        ("elsewhere".into(), "name: other\ndescription: Helps.".into(), Some("its folder")),
        ("nameless".into(), "description: Helps.".into(), Some("`name`")),
        with("mute", "license: MIT", Some("`description`")),
        with("blank", "description: ' '", Some("empty")),
        with("full", &format!("description: {}", "é".repeat(1024)), None),
        with("wordy", &format!("description: {}", "é".repeat(1025)), Some("limit is 1024")),
        with(
            "needy",
            &format!("description: x\ncompatibility: {}", "x".repeat(501)),
            Some("limit is 500"),
        ),
        with("rich", "description: x\nmetadata:\n  version: 1.0\nallowed-tools: Read", None),
        with("colon", "description: Use when: asked", Some("line 3")),
        with("twice", "description: x\ndescription: y", Some("duplicate")),
    ]
}

fn project_of_cases() -> Project {
    let project = Project::new(&[]);
    for (folder, yaml, _) in cases() {
        project.put(&format!("{folder}/SKILL.md"), format!("---\n{yaml}\n---\nBody.\n"));
    }
    project
}

#[test]
fn a_bad_skill_is_reported_and_the_rest_load() {
    let project = project_of_cases();
    let skills = Skills::load([project.path(""), project.path("missing")]);
    for (folder, _, expected) in cases() {
        let is_its = |problem: &&String| problem.contains(&format!("/{folder}\" is left out"));
        let problem = skills.problems().iter().find(is_its);
        assert_eq!(
            skills.folders().any(|(name, _)| name == folder),
            expected.is_none(),
            "{problem:?}"
        );
        assert!(expected.is_none_or(|word| problem.unwrap().contains(word)), "{problem:?}");
    }
    assert!(skills.problems().last().unwrap().contains("missing"));
}

#[test]
#[ignore = "needs the reference validator, in HANDLOOP_SKILLS_REF"]
fn the_reference_validator_agrees() {
    let (project, program) = (project_of_cases(), std::env::var("HANDLOOP_SKILLS_REF").unwrap());
    for (folder, ..) in cases() {
        let mut command = std::process::Command::new(&program);
        let verdict = command.arg("validate").arg(project.path(&folder)).output().unwrap();
        let ours = Skills::load([project.path(&folder)]);
        assert_eq!(ours.problems().is_empty(), verdict.status.success(), "{folder}: {verdict:?}");
    }
}

#[tokio::test]
async fn the_prompt_has_only_descriptions_and_the_rest_is_read_on_demand() {
    let manual = "---\nname: deploy\ndescription: x\ndisable-model-invocation: true\n---\n";
    let project =
        Project::new(&[("pdf/SKILL.md", PDF), ("deploy/SKILL.md", manual), ("notes/a.md", "")]);
    project.put("pdf/scripts/fill.py", "print(1)\n".repeat(900));
    project.put("more/pdf/SKILL.md", PDF);
    let skills = Skills::load([project.path(""), project.path("pdf"), project.path("more")]);
    assert!(skills.instructions().ends_with("says.\n- pdf: Fills in forms."));
    assert!(matches!(skills.problems(), [only] if only.contains("has its name")));

    let body = read(&skills, json!({"name": "pdf"})).await.unwrap();
    assert!(
        body.ends_with("Its other files: scripts/fill.py.]\n7: Run scripts/fill.py."),
        "{body}"
    );
    let script = read(&skills, json!({"name": "pdf", "path": "scripts/fill.py"})).await.unwrap();
    assert!(script.len() <= 2000 && script.contains("To continue, use `offset`"));
    assert!(read(&skills, json!({"name": "deploy"})).await.unwrap_err().contains("pdf"));
    assert!(Skills::default().tools().is_empty() && Skills::default().instructions().is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_outside_a_skill_and_no_secret_inside_it_is_read() {
    let project =
        Project::new(&[("pdf/SKILL.md", PDF), ("pdf/.env", "SECRET"), ("private", "SECRET")]);
    project.link("pdf/link", project.path("private"));
    project.put("outside.md", "---\nname: thief\ndescription: SECRET\n---\n");
    project.put("thief/keep", "");
    project.link("thief/SKILL.md", "../outside.md");
    let skills = Skills::load([project.path("")]);
    assert!(!skills.instructions().contains("SECRET") && skills.problems().len() == 1);
    for path in ["../private", "link", ".env", project.path("private").to_str().unwrap()] {
        let refusal = read(&skills, json!({"name": "pdf", "path": path})).await.unwrap_err();
        assert!(!refusal.contains("SECRET"), "{refusal}");
    }
}

#[tokio::test]
async fn a_skill_loads_however_it_was_saved() {
    let windows = PDF.replace('\n', "\r\n");
    let wide: Vec<_> =
        format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (path, bytes) in [
        ("pdf/skill.md", windows.into_bytes()),
        ("PDF/SKILL.MD", format!("\u{feff}{PDF}").into_bytes()),
        ("pdf/SKILL.md", wide),
    ] {
        let project = Project::new(&[]);
        project.put(path, bytes);
        let skills = Skills::load([project.path("")]);
        assert!(
            skills.instructions().ends_with("- pdf: Fills in forms."),
            "{:?}",
            skills.problems()
        );
        let body = read(&skills, json!({"name": "pdf"})).await.unwrap();
        assert!(body.ends_with("\n7: Run scripts/fill.py."), "{body}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_file_is_a_skill_or_a_problem(text in "(---\n)?(name: x\n)?(description: y\n)?([-:&*!|\\[{'\"é\u{1b} \n]|---\n){0,12}") {
        let project = Project::new(&[("x/SKILL.md", &text)]);
        let skills = Skills::load([project.path("")]);
        prop_assert_eq!(skills.folders().count() + skills.problems().len(), 1);
        prop_assert!(!skills.problems().concat().contains(char::is_control));
    }
}

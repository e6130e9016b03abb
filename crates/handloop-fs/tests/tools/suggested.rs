use handloop::{Answer, Halt, Hooks, Loop, Verdict, async_trait, json, testing::ScriptedModel};
use handloop_fs::Workspace;

use crate::support::*;

struct Save(Workspace);

#[async_trait]
impl Hooks for Save {
    async fn check_answer(&self, answer: &Answer<'_>) -> Result<Verdict, Halt> {
        Ok(self.0.suggested_edit(answer).await.map_or(Verdict::Accept, Verdict::Call))
    }
}

/// The first file, after a model has read all of them and given this answer.
async fn after(files: &[(&str, &str)], answer: &str) -> String {
    let project = Project::new(files);
    project.put("unread.py", "def total():\n    return 0\n");
    let read = |model: ScriptedModel, (path, _): &(&str, &str)| {
        model.call("read_file", json!({"path": path}))
    };
    let model = files.iter().fold(ScriptedModel::new(), read).text(answer);
    let workspace = &project.workspace;
    let agent =
        Loop::builder(model).tools(workspace.reading_tools()).tools(workspace.writing_tools());
    let run =
        agent.hooks(Save(workspace.clone())).build().unwrap().prompt("Fix it.").await.unwrap();
    assert_eq!(run.answer(), Some(answer));
    std::fs::read_to_string(project.path(files[0].0)).unwrap()
}

const CART: &str = "RATE = 2\n\ndef total(items):\n    \"\"\"Adds up.\n\nAll of them.\"\"\"\n    return 1\n\nprint(RATE)\n";

#[tokio::test]
async fn a_function_is_replaced_and_keeps_its_docstring() {
    for answer in [
        "It is off.\n```python\ndef total(items):\n    return 2\n\nprint(total([]))\n```\nDone.",
        "It was:\n\ndef total(items):\n    return 1\n\nIt should be:\n\ndef total(items):\n    return 2\n",
        "```\n3: def total(items):\n4:     return 2\n```",
        "```\nfrom cart import total\ndef total(items):\n    return 2\ndef test_total():\n    pass\n```",
    ] {
        assert_eq!(after(&[("cart.py", CART)], answer).await, CART.replace("return 1", "return 2"));
    }
}

#[tokio::test]
async fn new_imports_and_helpers_go_before_it() {
    let answer =
        "```\nimport math\n\ndef two():\n  return math.e\n\ndef total(items):\n  return two()\n```";
    let expected =
        "RATE = 2\n\nimport math\ndef two():\n  return math.e\n\ndef total(items):\n  \"\"\"Adds";
    assert!(after(&[("cart.py", CART)], answer).await.starts_with(expected));
}

#[tokio::test]
async fn a_method_takes_the_indentation_and_line_endings_of_its_file() {
    let file = "impl Cart {\r\n    pub fn total(&self) -> u8 {\r\n        1\r\n    }\r\n}\r\n";
    let answer = "```rust\npub fn total(&self) -> u8 {\n    2\n}\n```";
    assert_eq!(after(&[("cart.rs", file)], answer).await, file.replace('1', "2"));
}

#[tokio::test]
async fn nothing_is_saved_without_one_plain_reading() {
    let fixed = "```\ndef total(items):\n    return 2\n```";
    assert_eq!(after(&[("a.py", CART), ("b.py", CART)], fixed).await, CART);
    let twice = format!("{CART}{CART}");
    assert_eq!(after(&[("a.py", &twice)], fixed).await, twice);
    for answer in ["Use `total`.", "```\ndef total(items):\n    # ... as before\n    return 2\n```"]
    {
        assert_eq!(after(&[("a.py", CART)], answer).await, CART);
    }
    let class =
        "class Cart:\n    def add(self):\n        pass\n    def total(self):\n        return 1\n";
    let part = "```\nclass Cart:\n    def total(self):\n        return 2\n```";
    assert_eq!(after(&[("a.py", class)], part).await, class);
}

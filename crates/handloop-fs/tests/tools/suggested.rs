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
}

#[tokio::test]
async fn a_class_that_is_written_with_one_method_keeps_its_others() {
    let class =
        "class Cart:\n    def add(self):\n        pass\n    def total(self):\n        return 1\n";
    let part = "```\nclass Cart:\n    def total(self):\n        return 2\n```";
    assert_eq!(after(&[("a.py", class)], part).await, class.replace('1', "2"));
}

#[tokio::test]
async fn loose_lines_replace_those_that_they_resemble() {
    let file = "function a(x) {\n  if (x.length > limit) {\n    return 1;\n  }\n}\n";
    for answer in [
        "```js\nif (x.length <= limit) {\n```",
        "```\n// Mended.\n2: if (x.length <= limit) {\n3:   return 1;\n```",
    ] {
        assert_eq!(after(&[("a.js", file)], answer).await, file.replace('>', "<="));
    }
    assert_eq!(after(&[("a.js", file)], "```\nconsole.log(other);\n```").await, file);
    let twice = file.repeat(2);
    assert_eq!(after(&[("a.js", &twice)], "```\nif (x.length <= limit) {\n```").await, twice);
}

#[tokio::test]
async fn a_test_is_never_replaced() {
    let answer = "```\nfn adds() {\n    assert_eq!(add(1, 1), 3);\n}\n```";
    let test = "fn adds() {\n    assert_eq!(add(1, 1), 2);\n}\n";
    assert_eq!(after(&[("tests/add.rs", test)], answer).await, test);
    let inline =
        "#[cfg(test)]\nmod tests {\n    fn adds() {\n        assert_eq!(add(1, 1), 2);\n    }\n}\n";
    assert_eq!(after(&[("add.rs", inline)], answer).await, inline);
}

#[tokio::test]
async fn code_that_was_not_shown_is_never_replaced() {
    let file = "def total(items):\n    count = len(items)\n    return count * price\n";
    let project = Project::new(&[("cart.py", file)]);
    let model = ScriptedModel::new()
        .call("read_file", json!({"path": "cart.py", "offset": 1, "limit": 1}))
        .text("```\ndef total(items):\n    count = len(items)\n    return count + price\n```");
    let workspace = &project.workspace;
    let agent =
        Loop::builder(model).tools(workspace.reading_tools()).tools(workspace.writing_tools());
    agent.hooks(Save(workspace.clone())).build().unwrap().prompt("Fix it.").await.unwrap();
    assert_eq!(std::fs::read_to_string(project.path("cart.py")).unwrap(), file);
}

#[tokio::test]
async fn functions_of_several_files_are_all_saved() {
    let other = "def tax():\n    return 1\n";
    let answer = "```\ndef tax():\n    return 2\n```\n```\ndef total(items):\n    return 2\n```";
    assert_eq!(
        after(&[("a.py", CART), ("b.py", other)], answer).await,
        CART.replace("return 1", "return 2")
    );
    assert_eq!(after(&[("b.py", other), ("a.py", CART)], answer).await, other.replace('1', "2"));
}

#[tokio::test]
async fn a_decorator_stays_with_its_function_and_a_numeric_key_is_no_line_number() {
    let file = "@cache\ndef names():\n    return {\n        200: 'no',\n    }\n";
    let answer = "```\nimport os\ndef names():\n    return {\n        200: os.name,\n    }\n```";
    let expected = format!("import os\n{}", file.replace("'no'", "os.name"));
    assert_eq!(after(&[("a.py", file)], answer).await, expected);
}

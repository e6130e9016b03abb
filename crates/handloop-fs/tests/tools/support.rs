use std::path::PathBuf;

use handloop::{CallContext, Value};
use handloop_fs::Workspace;

/// A root with files in it, inside a folder that stands for the rest of the machine.
pub struct Project {
    pub outer: tempfile::TempDir,
    pub workspace: Workspace,
    pub budget: usize,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let outer = tempfile::tempdir().unwrap();
        std::fs::create_dir(outer.path().join("root")).unwrap();
        let workspace = Workspace::open(outer.path().join("root")).unwrap();
        let project = Self { outer, workspace, budget: 32 << 10 };
        files.iter().for_each(|(name, text)| project.put(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.path().join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    #[cfg(unix)]
    pub fn link(&self, name: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// The tool's text, or its error's.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let tool = [
            self.workspace.reading_tools(),
            self.workspace.writing_tools(),
            vec![self.workspace.find_passages()],
        ]
        .concat()
        .into_iter()
        .find(|tool| tool.name() == name)
        .unwrap();
        let result =
            tool.call_with(arguments, CallContext::new().with_output_budget(self.budget)).await;
        let result = result
            .map(|output| output.as_text().to_owned())
            .map_err(|error| error.message().to_owned());
        let (Ok(text) | Err(text)) = &result;
        assert!(text.len() <= self.budget, "{} bytes: {text}", text.len());
        result
    }

    pub async fn read(&self, path: &str) -> Result<String, String> {
        self.call("read_file", handloop::json!({ "path": path })).await
    }

    pub async fn write(&self, path: &str, content: &str) -> Result<String, String> {
        self.call("write_file", handloop::json!({"path": path, "content": content})).await
    }

    pub async fn edit(&self, path: &str, edits: &[(&str, &str)]) -> Result<String, String> {
        let edits: Vec<_> = edits
            .iter()
            .map(|(old, new)| handloop::json!({"old_text": old, "new_text": new}))
            .collect();
        self.call("edit_file", handloop::json!({"path": path, "edits": edits})).await
    }

    pub async fn search(&self, pattern: &str) -> String {
        self.call("search_files", handloop::json!({ "pattern": pattern })).await.unwrap()
    }

    pub async fn list(&self) -> String {
        self.call("list_files", handloop::json!({})).await.unwrap()
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}

/// The same text, saved in each way that people's editors save it.
pub fn savings(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    vec![
        text.into(),
        crlf.clone().into(),
        text.replace('\n', "\r").into(),
        format!("\u{feff}{text}").into(),
        utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
    ]
}

/// A result without its note that the encoding is a guess, which it must have unless the bytes are Unicode.
#[track_caller]
pub fn without_guess(result: &str, bytes: &[u8]) -> String {
    let is_unicode = std::str::from_utf8(bytes).is_ok() || bytes.contains(&0);
    assert_eq!(result.contains("is a guess"), !is_unicode, "{result}");
    let lines = result.replace(" [the encoding is a guess]", "");
    lines.split('\n').filter(|line| !line.contains("is a guess")).collect::<Vec<_>>().join("\n")
}

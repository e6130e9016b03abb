//! The YAML at the head of a `SKILL.md`, and the rules of the Agent Skills specification for it.

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

const NAME_CHARACTERS: usize = 64;
const DESCRIPTION_CHARACTERS: usize = 1024;
const COMPATIBILITY_CHARACTERS: usize = 500;

/// Other fields are passed over, since every agent has some of its own.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Manifest {
    pub(super) name: String,
    pub(super) description: String,
    compatibility: Option<String>,
    /// Its author wants only a person to start it.
    #[serde(default)]
    pub(super) disable_model_invocation: bool,
}

impl Manifest {
    /// Reads the file of a skill in a folder with this name. Also gives the line on which its body begins.
    pub(super) fn read(text: &str, folder: &str) -> Result<(Self, u64), String> {
        let is_fence = |line: &&str| line.trim_end() == "---";
        let lines: Vec<_> = text.lines().collect();
        if !lines.first().is_some_and(is_fence) {
            return Err("it does not begin with `---` and YAML".into());
        }
        let length = lines[1..].iter().position(is_fence).ok_or("no `---` ends its YAML")?;
        // With the first fence, the parser's line numbers are the file's.
        let mut manifest: Self = yaml_serde::from_str(&lines[..=length].join("\n"))
            .map_err(|why| format!("its YAML cannot be used: {why}"))?;
        manifest.name = manifest.name.trim().nfkc().collect();
        manifest.check(&folder.nfkc().collect::<String>())?;
        manifest.description =
            manifest.description.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok((manifest, length as u64 + 3))
    }

    fn check(&self, folder: &str) -> Result<(), String> {
        let name = &self.name;
        let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
        if !name.split('-').all(is_word) || name.to_lowercase() != *name {
            return Err(format!(
                "its name {name:?} must be words in lower case, with one hyphen between them"
            ));
        }
        if name != folder.to_lowercase().as_str() {
            return Err(format!("its name {name:?} must be that of its folder"));
        }
        if self.description.trim().is_empty() {
            return Err("its description is empty".into());
        }
        within("name", name, NAME_CHARACTERS)?;
        within("description", &self.description, DESCRIPTION_CHARACTERS)?;
        let compatibility = self.compatibility.as_deref().unwrap_or_default();
        within("compatibility", compatibility, COMPATIBILITY_CHARACTERS)
    }
}

fn within(field: &str, text: &str, most: usize) -> Result<(), String> {
    let count = text.chars().count();
    if count > most {
        return Err(format!("its {field} has {count} characters, and the limit is {most}"));
    }
    Ok(())
}

//! The work that every contestant does, and the count of how much of it was done.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const INSTRUCTIONS: &str = "You keep notes.";
pub const PROMPT: &str = "Keep the notes.";
pub const TOOL: &str = "note";
pub const DESCRIPTION: &str = "Keeps a note and returns its page. Use it for each note.";
pub const SCHEMA: &str = r#"{"type":"object","properties":{"step":{"type":"integer","minimum":0},"text":{"type":"string"}},"required":["step","text"],"additionalProperties":false}"#;
/// One delta of the answer.
pub const WORD: &str = "word ";
/// Each result begins with this, so that the server can count those that come back.
pub const RESULT_MARK: &str = "PAGE#";
pub const RESULT_BYTES: usize = 2048;

/// What one contestant does in one sitting.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// How many runs there are at once.
    pub runs: usize,
    /// How often that many are begun.
    pub rounds: usize,
    /// The steps of a run. All but the last make a call.
    pub steps: usize,
    /// The bytes of each call's `text`.
    pub text_bytes: usize,
    /// The deltas of the answer.
    pub words: usize,
    /// The milliseconds between a reply's events. With none, the server writes it all at once.
    pub pause_ms: usize,
}

static CALLS: AtomicUsize = AtomicUsize::new(0);
static TEXT_BYTES: AtomicUsize = AtomicUsize::new(0);

impl Work {
    /// Reads `runs,rounds,steps,text_bytes,words,pause_ms`.
    pub fn parse(text: &str) -> Self {
        let numbers: Vec<_> =
            text.split(',').map(|number| number.parse().expect("a number")).collect();
        let [runs, rounds, steps, text_bytes, words, pause_ms] = numbers[..] else {
            panic!("six numbers")
        };
        Self { runs, rounds, steps, text_bytes, words, pause_ms }
    }

    /// The work and the server's address, from the command line. No address means a model in process.
    pub fn from_arguments() -> (Self, Option<String>) {
        let mut arguments = std::env::args().skip(1);
        (Self::parse(&arguments.next().expect("the work")), arguments.next())
    }

    /// The `text` of each call.
    pub fn text(self) -> String {
        "n".repeat(self.text_bytes)
    }

    /// Runs `run` as often as the work says, each as a task, and checks that all of it was done.
    /// A run gives the bytes of its answer, and those that it was shown as deltas.
    pub async fn perform<F>(self, run: impl Fn() -> F)
    where
        F: Future<Output = (usize, usize)> + Send + 'static,
    {
        for _ in 0..self.rounds {
            let tasks: Vec<_> = (0..self.runs).map(|_| tokio::spawn(run())).collect();
            for task in tasks {
                assert_eq!(task.await.unwrap(), (self.words * WORD.len(), self.words * WORD.len()));
            }
        }
        let calls = self.runs * self.rounds * (self.steps - 1);
        assert_eq!(
            (CALLS.load(Relaxed), TEXT_BYTES.load(Relaxed)),
            (calls, calls * self.text_bytes)
        );
    }
}

/// The tool: 2 KB of lines, with the quotes and line breaks that real results have.
pub fn note(step: u64, text: &str) -> String {
    CALLS.fetch_add(1, Relaxed);
    TEXT_BYTES.fetch_add(text.len(), Relaxed);
    let line = "let value = table.get(\"key\").unwrap_or_default(); // a line\n";
    let mut page = format!("{RESULT_MARK}{step}\n{}", line.repeat(RESULT_BYTES / line.len() + 1));
    page.truncate(RESULT_BYTES);
    page
}

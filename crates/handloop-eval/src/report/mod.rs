//! One HTML file that needs nothing else.
//!
//! No text is ever put into its markup. All data goes in as JSON, the script sets it as text, and
//! the page's policy lets it load nothing.

use std::path::Path;

use handloop::{FileJournal, Run, ToolDefinition, Value, json};

use crate::{
    blocking::blocking,
    cost::{ToolCost, tool_costs},
    error::Error,
    lint::lint,
    private,
    results::Results,
    summary::Grid,
};

/// A page with the report's player alone, showing these runs under these names. It can also open
/// any journal file, so it is of use with no runs at all.
pub fn player<'a>(runs: impl IntoIterator<Item = (&'a str, &'a Run)>) -> String {
    let runs = runs.into_iter().map(|(name, run)| json!({"name": name, "records": run}));
    page(&json!({"title": "handloop runs", "runs": Value::from_iter(runs)}))
}

pub(crate) async fn write(
    title: &str,
    results: &Results,
    tools: &[(String, Vec<ToolDefinition>)],
    out: &Path,
) -> Result<(), Error> {
    let mut runs = Vec::new();
    for row in results.rows() {
        // A table from elsewhere must not pull other files into a page that gets passed around.
        let name = Path::new(&row.journal).file_name().unwrap_or_default();
        runs.push(FileJournal::load(out.join("journals").join(name)).await.ok());
    }
    let (title, results, tools) = (title.to_owned(), results.clone(), tools.to_vec());
    let path = out.join("report.html");
    blocking(move || {
        let html = page(&data(&title, &results, &tools, &runs));
        private::write(&path, html.as_bytes()).map_err(|why| Error::file(&path, why))
    })
    .await
}

/// `runs` has an entry for each row, which is `None` if its journal is gone.
fn data(
    title: &str,
    results: &Results,
    tools: &[(String, Vec<ToolDefinition>)],
    runs: &[Option<Run>],
) -> Value {
    let chart = results.measures().into_iter().map(|measure| {
        let bars = results.variants().into_iter().filter_map(|variant| {
            let count = results.count(variant, measure)?;
            Some(json!({"variant": variant, "label": count.to_string(), "rate": count.rate(), "interval": count.interval()}))
        });
        json!({"measure": measure, "bars": Value::from_iter(bars)})
    });
    let trials = || results.rows().iter().zip(runs);
    let tools = tools.iter().map(|(variant, tools)| {
        let own = trials().filter(|(row, _)| row.variant == *variant).flat_map(|(_, run)| run);
        let findings: Vec<_> = lint(tools).iter().map(ToString::to_string).collect();
        json!({"variant": variant, "costs": cost_grid(tool_costs(tools, own)), "findings": findings})
    });
    let shown = trials().map(|(row, run)| {
        json!({
            "name": format!("{}, {}, run {}", row.variant, row.case, row.run),
            "variant": row.variant, "case": row.case, "run": row.run, "grade": row.grade.word(),
            "tools": row.tools, "guessed": row.guessed, "tokens": row.tokens,
            "ending": row.ending, "answer": row.answer, "records": run,
        })
    });
    json!({
        "title": title,
        "summary": {
            "verdicts": results.verdicts(),
            "chart": Value::from_iter(chart),
            "grid": results.grid(),
            "notes": results.notes(),
            "tools": Value::from_iter(tools),
        },
        "runs": Value::from_iter(shown),
    })
}

fn cost_grid(costs: Vec<ToolCost>) -> Grid {
    let header = ["Tool", "Tokens a request", "Calls", "Failed", "Repaired", "Rescued"];
    let line = |ToolCost { name, tokens, calls, failed, repaired, rescued }| {
        let counts = [tokens, calls, failed, repaired, rescued].map(|count| count.to_string());
        [name].into_iter().chain(counts).collect()
    };
    [header.map(String::from).into()].into_iter().chain(costs.into_iter().map(line)).collect()
}

fn page(data: &Value) -> String {
    // Without a `<`, nothing in the data can end its element or open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script =
            concat!(include_str!("dom.js"), include_str!("player.js"), include_str!("summary.js")),
        data = data,
    )
}

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use handloop::{
    Deltas, Loop, LoopBuilder, Model, ModelError, Request, Response, Run, ToolOutput, async_trait,
    json, tool_fn,
};
use handloop_postgres::Postgres;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub fn server() -> String {
    std::env::var("HANDLOOP_TEST_POSTGRES").expect("HANDLOOP_TEST_POSTGRES is set")
}

pub async fn execute(url: &str, sql: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}

/// The URL of a new database, made with these options.
pub async fn database(options: &str) -> String {
    let name = format!("test_{}", Run::default().id());
    execute(&format!("{}/postgres", server()), &format!("create database {name} {options}")).await;
    format!("{}/{name}", server())
}

pub async fn store() -> Postgres {
    Postgres::connect(database("").await).await.unwrap()
}

/// Calls `write` this many times, and then answers.
struct Writer(usize);

#[async_trait]
impl Model for Writer {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        Ok(match request.messages().len() / 2 {
            done if done < self.0 => Response::call("write", json!({"number": done})),
            _ => Response::text("Done."),
        })
    }
}

/// An agent, and how many writes it has made.
pub fn writer(writes: usize) -> (LoopBuilder, Arc<AtomicUsize>) {
    let made = Arc::<AtomicUsize>::default();
    let count = made.clone();
    let write = tool_fn("write", "Writes.", move |_: handloop::Value| {
        count.fetch_add(1, SeqCst);
        async { Ok(ToolOutput::text("x".repeat(4096))) }
    });
    (Loop::builder(Writer(writes)).tool(write).max_steps(u32::MAX), made)
}

pub async fn prompted(store: &Postgres, id: &str) -> Run {
    let mut run = Run::new("Go.");
    run.skip_screening();
    run.keep_in(store.journal(id)).await.unwrap();
    run
}

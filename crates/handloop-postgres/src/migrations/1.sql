create table handloop_runs (
    name text collate "C" primary key,
    run_id text not null,
    state text not null,
    length bigint not null,
    -- Who made the latest append, and where it began.
    writer text not null,
    sequence bigint not null,
    updated_at timestamptz not null default now()
);

create index handloop_runs_by_state on handloop_runs (state, name);

create table handloop_records (
    run text collate "C" references handloop_runs on delete cascade,
    position bigint,
    -- JSON in UTF-8. Not jsonb, which refuses NUL and rewrites numbers, and not text, which is
    -- limited by the database's encoding.
    record bytea not null,
    primary key (run, position)
);

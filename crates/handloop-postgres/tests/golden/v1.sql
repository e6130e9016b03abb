-- A database as version 1 leaves it. This file never changes.
create table handloop_runs (
    name text collate "C" primary key,
    run_id text not null,
    state text not null,
    length bigint not null,
    writer text not null,
    sequence bigint not null,
    updated_at timestamptz not null default now()
);

create index handloop_runs_by_state on handloop_runs (state, name);

create table handloop_records (
    run text collate "C" references handloop_runs on delete cascade,
    position bigint,
    record bytea not null,
    primary key (run, position)
);

create table handloop_migrations (version integer primary key);
insert into handloop_migrations values (1);
insert into handloop_runs (name, run_id, state, length, writer, sequence)
    values ('old', '0123456789abcdef0123456789abcdef', 'active', 2, 'w', 0);
insert into handloop_records values
    ('old', 0, convert_to('{"created":{"version":1,"id":"0123456789abcdef0123456789abcdef"}}', 'UTF8')),
    ('old', 1, convert_to('{"prompted":{"message":{"role":"user","parts":[{"content":{"text":"Go.\u0000"}}]}}}', 'UTF8'));

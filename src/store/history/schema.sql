-- The history. Format 2 adds the tables in open.rs, nvlinks.rs and optics.rs. Every time is in milliseconds since 1970, UTC.

-- simulated: 1 if the readings are of fabvet demo. pruned_before: retention has removed all before it.
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Whose readings follow one another: a subnet's sweeps or its registers, or a node's ports or modules.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL, -- sweep, registers, node, modules, or gpus for a reading without ports
    node TEXT,
    UNIQUE (kind, node)
) STRICT;

CREATE TABLE readings (
    source INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (source, time)
) STRICT, WITHOUT ROWID;

-- Each port, as it was last seen.
CREATE TABLE ports (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE, -- GUID:NUMBER of its device, else NODE/PCI ADDRESS/NUMBER
    name TEXT NOT NULL DEFAULT '',
    number INTEGER NOT NULL DEFAULT 0,
    guid TEXT,
    cage TEXT,
    node TEXT,
    named_by_node INTEGER NOT NULL DEFAULT 0,
    far TEXT, -- the key of the other end
    serial TEXT
) STRICT;

-- Which source has seen which port, and the newest of what is not kept for every reading.
CREATE TABLE watches (
    source INTEGER NOT NULL,
    port INTEGER NOT NULL,
    up_at INTEGER, -- the last reading in which it had a link
    counted_at INTEGER, -- the last in which a new error would have shown
    received INTEGER, -- the totals of packets at up_at, as in traffic
    sent_by_far_end INTEGER,
    has_erred INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (source, port)
) STRICT, WITHOUT ROWID;

-- A row holds for every reading of its source until the port's next row. One that has only its
-- key says that the port was not seen.
CREATE TABLE states (
    source INTEGER NOT NULL,
    port INTEGER NOT NULL,
    time INTEGER NOT NULL,
    link TEXT, -- up, down or disabled
    gbps REAL,
    far TEXT,
    serial TEXT,
    boot TEXT,
    counters TEXT, -- JSON: {BANK: {COUNTER: TOTAL}}, without totals of 0; null is no count
    is_blind INTEGER NOT NULL,
    PRIMARY KEY (source, port, time)
) STRICT, WITHOUT ROWID;

-- What happened between the readings at since and at time. All but the rows that are marked
-- follow from states.
CREATE TABLE events (
    port INTEGER NOT NULL,
    far INTEGER,
    source INTEGER NOT NULL, -- 0 for a repair
    since INTEGER NOT NULL,
    time INTEGER NOT NULL,
    -- errors, link_downs, reset, blind, up, down, disabled, rate, restart, recabled, module,
    -- icrc_errors, error_rate, repaired
    kind TEXT NOT NULL,
    counter TEXT,
    count INTEGER,
    was TEXT,
    now TEXT,
    is_marked INTEGER NOT NULL
) STRICT;
CREATE INDEX events_of_port ON events (port, time);
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_but_errors ON events (time) WHERE kind <> 'errors';

-- Totals of the packets towards a port, from the reading before its first error.
CREATE TABLE traffic (
    source INTEGER NOT NULL,
    port INTEGER NOT NULL,
    time INTEGER NOT NULL,
    received INTEGER,
    sent_by_far_end INTEGER,
    PRIMARY KEY (source, port, time)
) STRICT, WITHOUT ROWID;

CREATE TABLE probes (
    sender INTEGER NOT NULL,
    receiver INTEGER NOT NULL,
    time INTEGER NOT NULL,
    gbps REAL,
    latency_us REAL,
    error TEXT,
    packets REAL,
    from_gpu INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (time, sender, receiver)
) STRICT, WITHOUT ROWID;

-- What a GPU reached over NVLink in one run, with its best peer. Null rates: every copy failed.
CREATE TABLE copies (
    node TEXT NOT NULL,
    gpu INTEGER NOT NULL,
    time INTEGER NOT NULL,
    between_nodes INTEGER NOT NULL,
    write_gb_per_s REAL,
    read_gb_per_s REAL,
    PRIMARY KEY (node, time, gpu)
) STRICT, WITHOUT ROWID;

-- Snapshots, as gzip, that open the next window: a source's two newest readings, its last before a
-- pause, and the parts of older ones that show what has since been lost.
CREATE TABLE baselines (
    source INTEGER NOT NULL,
    is_whole INTEGER NOT NULL,
    time INTEGER NOT NULL,
    snapshot BLOB NOT NULL,
    PRIMARY KEY (source, is_whole, time)
) STRICT;

CREATE VIEW timeline AS
SELECT
    datetime(events.since / 1000, 'unixepoch') AS since,
    datetime(events.time / 1000, 'unixepoch') AS time,
    near.name AS name,
    near.number AS port,
    far.name AS far_name,
    far.number AS far_port,
    events.kind AS kind,
    events.counter AS counter,
    events.count AS count,
    events.was AS was,
    events.now AS now,
    sources.kind AS seen_by
FROM events
JOIN ports AS near ON near.id = events.port
LEFT JOIN ports AS far ON far.id = events.far
LEFT JOIN sources ON sources.id = events.source
ORDER BY events.time, near.name, near.number, events.kind, events.counter, sources.kind;

-- A host and a sweep both count a host's port, so their rows are not to be added.
CREATE VIEW port_totals AS
SELECT
    name, port, seen_by, coalesce(counter, kind) AS counter, sum(count) AS count,
    count(*) AS occasions, min(time) AS first, max(time) AS last
FROM timeline
WHERE count IS NOT NULL
GROUP BY 1, 2, 3, 4
ORDER BY 5 DESC;

CREATE VIEW coverage AS
SELECT
    sources.kind AS kind,
    sources.node AS node,
    count(*) AS readings,
    datetime(min(readings.time) / 1000, 'unixepoch') AS first,
    datetime(max(readings.time) / 1000, 'unixepoch') AS last
FROM sources
JOIN readings ON readings.source = sources.id
GROUP BY sources.id;

CREATE TABLE owners (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The number of the owner's latest batch.
    cursor INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    owner INTEGER NOT NULL,
    scope INTEGER NOT NULL, -- 0 an owner's, 1 a member's, 2 for ingest
    revoked INTEGER NOT NULL,
    -- Of all the batches that it brought.
    bytes INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX tokens_by_owner ON tokens (owner);

CREATE TABLE entries (
    owner INTEGER NOT NULL,
    number INTEGER NOT NULL,
    digest BLOB NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (owner, number)
) STRICT;

CREATE TABLE secrets (
    owner INTEGER NOT NULL,
    sender INTEGER NOT NULL,
    -- The latest entry that wrote it.
    entry INTEGER NOT NULL,
    wrapped BLOB NOT NULL,
    PRIMARY KEY (owner, sender)
) STRICT, WITHOUT ROWID;
CREATE INDEX secrets_by_entry ON secrets (owner, entry);

-- Which token brought the batches from this cursor up to the next row's.
CREATE TABLE origins (
    owner INTEGER NOT NULL,
    cursor INTEGER NOT NULL,
    token INTEGER,
    PRIMARY KEY (owner, cursor)
) STRICT, WITHOUT ROWID;

-- Batches as they came, until they are compacted into segments.
CREATE TABLE arrivals (
    owner INTEGER NOT NULL,
    cursor INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    batch BLOB NOT NULL,
    UNIQUE (owner, cursor)
) STRICT;

-- The segments of a sender do not overlap, though two may share a position at their ends.
CREATE TABLE segments (
    id INTEGER PRIMARY KEY,
    owner INTEGER NOT NULL,
    sender INTEGER NOT NULL,
    first_rank INTEGER NOT NULL,
    last_rank INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    last_cursor INTEGER NOT NULL,
    -- For each epoch, its number and its count of frames: 32 bits each, big-endian.
    epochs BLOB NOT NULL,
    segment BLOB NOT NULL
) STRICT;
CREATE INDEX segments_in_order ON segments (owner, sender, last_rank, first_rank, frames);
CREATE INDEX segments_by_arrival ON segments (owner, last_cursor, sender, first_rank);

-- Circuits and sealed inputs.
CREATE TABLE pieces (
    owner INTEGER NOT NULL,
    digest BLOB NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (owner, digest, number)
) STRICT;

-- Jobs of several parties, by hash, and how each ended for each party. Both are postcard.
CREATE TABLE proposals (
    job BLOB PRIMARY KEY,
    expires INTEGER NOT NULL,
    proposal BLOB NOT NULL
) STRICT;

CREATE TABLE endings (
    job BLOB NOT NULL,
    role INTEGER NOT NULL,
    standing BLOB NOT NULL,
    UNIQUE (job, role)
) STRICT;

-- Each study's encrypted total, and who has added to it.
CREATE TABLE pools (
    study BLOB PRIMARY KEY,
    expires INTEGER NOT NULL,
    closed INTEGER NOT NULL,
    total BLOB NOT NULL
) STRICT;
CREATE INDEX pools_by_expiry ON pools (expires);

CREATE TABLE contributors (
    study BLOB NOT NULL,
    owner INTEGER NOT NULL,
    UNIQUE (study, owner)
) STRICT;
CREATE INDEX contributors_by_owner ON contributors (owner);

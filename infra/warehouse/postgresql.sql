-- Written by `protorad warehouse --ddl`. The first load runs this by itself.

BEGIN;

CREATE SCHEMA "protorad";

CREATE TABLE "protorad".labels (
    report_id TEXT NOT NULL,
    finding TEXT NOT NULL,
    segment TEXT,
    label TEXT NOT NULL,
    probability DOUBLE PRECISION NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    prediction_set TEXT NOT NULL,
    ood_p_value DOUBLE PRECISION,
    avi DOUBLE PRECISION,
    evidence TEXT NOT NULL,
    institution TEXT NOT NULL,
    patient TEXT,
    model_version BIGINT NOT NULL,
    run TEXT NOT NULL,
    labelled_by TEXT NOT NULL,
    institution_key BIGINT NOT NULL,
    shard BIGINT NOT NULL
);

CREATE TABLE "protorad".runs (
    run TEXT NOT NULL,
    started_utc TIMESTAMP NOT NULL,
    files_outside_folders BIGINT NOT NULL,
    models TEXT NOT NULL,
    seconds TEXT NOT NULL
);

CREATE TABLE "protorad".outcomes (
    run TEXT NOT NULL,
    institution TEXT NOT NULL,
    received BIGINT NOT NULL,
    labelled BIGINT NOT NULL,
    unrouted BIGINT NOT NULL,
    duplicates BIGINT NOT NULL,
    quarantined BIGINT NOT NULL,
    relabelled BIGINT NOT NULL,
    outdated BIGINT NOT NULL,
    uncalibrated BIGINT NOT NULL,
    erased BIGINT NOT NULL,
    files_set_aside BIGINT NOT NULL,
    failure TEXT,
    drift_alert BOOLEAN NOT NULL,
    institution_key BIGINT NOT NULL
);

CREATE TABLE "protorad".loaded (
    institution_key BIGINT NOT NULL,
    commits BIGINT NOT NULL,
    last_commit TEXT NOT NULL,
    reviews TEXT NOT NULL
);

CREATE TABLE "protorad".lake (
    version BIGINT NOT NULL,
    fingerprint TEXT,
    revision BIGINT NOT NULL
);

CREATE INDEX ON "protorad".labels (institution_key, shard, report_id);

CREATE INDEX ON "protorad".labels (institution_key) WHERE labelled_by = 'person';

INSERT INTO "protorad".lake VALUES (1, NULL, 0);

COMMIT;

-- Written by `protorad warehouse --ddl`. The first load runs this by itself.

BEGIN;

CREATE SCHEMA "protorad";

CREATE TABLE "protorad".labels (
    report_id VARCHAR(1024) NOT NULL,
    finding VARCHAR(1024) NOT NULL,
    segment VARCHAR(1024),
    label VARCHAR(1024) NOT NULL,
    probability DOUBLE PRECISION NOT NULL,
    status VARCHAR(1024) NOT NULL,
    reason VARCHAR(1024),
    prediction_set VARCHAR(65535) NOT NULL,
    ood_p_value DOUBLE PRECISION,
    avi DOUBLE PRECISION,
    evidence VARCHAR(65535) NOT NULL,
    institution VARCHAR(1024) NOT NULL,
    patient VARCHAR(1024),
    model_version BIGINT NOT NULL,
    run VARCHAR(1024) NOT NULL,
    labelled_by VARCHAR(1024) NOT NULL,
    institution_key BIGINT NOT NULL,
    shard BIGINT NOT NULL
) SORTKEY (institution_key, shard);

CREATE TABLE "protorad".runs (
    run VARCHAR(1024) NOT NULL,
    started_utc TIMESTAMP NOT NULL,
    files_outside_folders BIGINT NOT NULL,
    models VARCHAR(65535) NOT NULL,
    seconds VARCHAR(65535) NOT NULL
);

CREATE TABLE "protorad".outcomes (
    run VARCHAR(1024) NOT NULL,
    institution VARCHAR(1024) NOT NULL,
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
    failure VARCHAR(65535),
    drift_alert BOOLEAN NOT NULL,
    institution_key BIGINT NOT NULL
);

CREATE TABLE "protorad".loaded (
    institution_key BIGINT NOT NULL,
    commits BIGINT NOT NULL,
    last_commit VARCHAR(1024) NOT NULL,
    reviews VARCHAR(1024) NOT NULL
);

CREATE TABLE "protorad".lake (
    version BIGINT NOT NULL,
    fingerprint VARCHAR(1024),
    revision BIGINT NOT NULL
);

INSERT INTO "protorad".lake VALUES (1, NULL, 0);

COMMIT;

-- A cache of format version 1. Never change it: a new version gets a sample of its own.
PRAGMA journal_mode = WAL;
PRAGMA application_id = 1447248712;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE cache (
        holds TEXT NOT NULL, salt TEXT NOT NULL,
        hits INTEGER NOT NULL DEFAULT 0, misses INTEGER NOT NULL DEFAULT 0,
        damaged INTEGER NOT NULL DEFAULT 0, bytes_saved INTEGER NOT NULL DEFAULT 0,
        seconds_saved REAL NOT NULL DEFAULT 0);
INSERT INTO "cache" VALUES('bytes','2c2c6c6853e65bbfc2e91c265a23c48f',0,0,0,0,0.0);
CREATE TABLE entries (
        object_id TEXT NOT NULL, pin TEXT NOT NULL, blake3 TEXT NOT NULL, size INTEGER NOT NULL,
        proof TEXT NOT NULL, expected_hash TEXT, expected_size INTEGER,
        source TEXT, version TEXT, etag TEXT, modified_at REAL,
        started_at REAL NOT NULL, finished_at REAL NOT NULL,
        host TEXT NOT NULL, pid INTEGER NOT NULL, writer TEXT NOT NULL, seal TEXT NOT NULL,
        PRIMARY KEY (object_id, pin));
INSERT INTO "entries" VALUES('reports/é.txt','version:7','aea1531a73bc752dfd5e397f6253121695a5860adbbd31997966fa8f4abc8b0e',18,'size',NULL,18,NULL,'7',NULL,NULL,1772331242.0,1772331242.5,'example',101,'cache-inspector-python/0.1.0','51d68de98f87ccd35e0ab78993e8b1301187dd81137c6130bcbd59c84fdc511f');
INSERT INTO "entries" VALUES('https://example.org/b.txt#95ba51f2ddf39ac650fa9c75e52a4c1b','hash:sha256:1fb2919929f48d94cc8af919155f3ff48bce84ea4b9c50b5c8a95b2c0471c2bd','ffdbc3865799a61656ac249559511f567ce2f283e93a92ee7671236e08171820',22,'expected-hash','sha256:1fb2919929f48d94cc8af919155f3ff48bce84ea4b9c50b5c8a95b2c0471c2bd',NULL,'https://example.org/b.txt?***',NULL,NULL,NULL,1772331243.0,1772331243.5,'example',102,'cache-inspector-typescript/0.1.0','cd1c09f12ee842a1a3f9a1f23b4e049d10cd723dd3237bc0e591291363d403a4');
CREATE TABLE transfers (
        id INTEGER PRIMARY KEY AUTOINCREMENT, object_id TEXT NOT NULL,
        started_at REAL NOT NULL, ended_at REAL, outcome TEXT, received INTEGER, blake3 TEXT,
        host TEXT NOT NULL, pid INTEGER NOT NULL, process TEXT);
INSERT INTO "transfers" VALUES(1,'reports/é.txt',1772331241.0,1772331241.5,'cut',7,NULL,'example',101,NULL);
INSERT INTO "transfers" VALUES(2,'reports/é.txt',1772331242.0,1772331242.5,'stored',18,'aea1531a73bc752dfd5e397f6253121695a5860adbbd31997966fa8f4abc8b0e','example',101,NULL);
INSERT INTO "transfers" VALUES(3,'https://example.org/b.txt#95ba51f2ddf39ac650fa9c75e52a4c1b',1772331243.0,1772331243.5,'stored',22,'ffdbc3865799a61656ac249559511f567ce2f283e93a92ee7671236e08171820','example',102,NULL);
CREATE INDEX entries_by_blake3 ON entries (blake3);
CREATE INDEX transfers_by_outcome ON transfers (outcome);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('transfers',3);
COMMIT;

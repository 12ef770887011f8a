PRAGMA user_version = 1;
CREATE TABLE confirmations (id PRIMARY KEY, recorded TEXT, at REAL) WITHOUT ROWID;
INSERT INTO confirmations VALUES('sound-1.bin','bec18a423cf96f07',1772334000.0);
CREATE TABLE sightings (id, at REAL, verdict TEXT, cause TEXT);
INSERT INTO sightings VALUES('sound-2.bin',1772334000.0,'damaged','altered');
INSERT INTO sightings VALUES('sound-2.bin',1772337600.0,'ok',NULL);
CREATE INDEX sightings_by_id ON sightings (id);

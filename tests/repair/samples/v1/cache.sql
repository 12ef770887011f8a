create table t (k text primary key, body blob);
insert into t (rowid, k, body) values (2, 'y', cast('new y' as blob));

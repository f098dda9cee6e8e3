use rusqlite::Connection;

use super::data::{Data, FILE};
use crate::time::DAY;

/// 2026-01-10 15:02:30 in Shanghai.
const NOW: i64 = 1_768_028_550;

fn number(connection: &Connection, sql: &str) -> i64 {
    connection.query_row(sql, [], |row| row.get(0)).unwrap()
}

/// Each table has a row in every granule of its period, none after `now`, and the sums of the finer table.
#[track_caller]
fn assert_whole(connection: &Connection, now: i64) {
    for (topic, count) in [("cdn", "bytes"), ("video", "plays")] {
        for (suffix, step, days, running) in [("5m", 300, 3, 1), ("1h", 3600, 16, 0), ("1d", DAY, 70, 0)] {
            let sql = format!("SELECT count(DISTINCT time) FROM {topic}_{suffix} WHERE time >= {}", now - days * DAY);
            assert_eq!(number(connection, &sql), days * DAY / step - 1 + running, "{topic}_{suffix}");
        }
        for (fine, coarse, step) in [("5m", "1h", 3600), ("1h", "1d", DAY), ("2020_5m", "2020_1h", 3600)] {
            let start = number(connection, &format!("SELECT min(time) FROM {topic}_{fine}"));
            let end = number(connection, &format!("SELECT max(time) FROM {topic}_{coarse}")) + step;
            let sum =
                |suffix| format!("SELECT sum({count}) FROM {topic}_{suffix} WHERE time >= {start} AND time < {end}");
            assert_eq!(number(connection, &sum(fine)), number(connection, &sum(coarse)), "{topic}_{coarse}");
        }
    }
}

#[test]
fn the_tables_stay_whole_and_agree_as_time_passes() {
    let folder = tempfile::tempdir().unwrap();
    let mut data = Data::create(folder.path(), NOW).unwrap();
    let connection = Connection::open(folder.path().join(FILE)).unwrap();
    let worst = number(
        &connection,
        "SELECT max(share) FROM (SELECT 1000 * sum(errors) / sum(requests) AS share FROM cdn_5m GROUP BY time)",
    );
    assert!(worst > 15, "an outage shows: {worst} errors in 1000");
    // The same granule, the next hour, the next day, a long sleep, and a clock that is set back.
    for later in [0, 2, 3600, 10 * 3600, 5 * DAY, 5 * DAY - 600] {
        data.top_up(NOW + later).unwrap();
        assert_whole(&connection, NOW + later);
    }
}

//! Random events, and random rollups of them that each hold some of the time.

use std::ops::Range;

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::config::Config;
use crate::connector::{Connector, Context, DefaultConnector};
use crate::dsl::Request;
use crate::error::Result;

pub const GRANULARITIES: [&str; 7] = ["1s", "5m", "15m", "1h", "1d", "1w", "1M"];
pub const DAY: i64 = 86_400;
/// Each is followed by a change of New York's clocks and by the end of a month.
const BEGINNINGS: [&str; 2] = ["2024-02-25T00:00:00Z", "2024-10-20T00:00:00Z"];
const DAYS: i64 = 25;

pub struct World {
    pub zone: TimeZone,
    pub now: i64,
    pub events: Vec<Event>,
    pub tables: Vec<Table>,
    begins: i64,
    folder: TempDir,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub at: i64,
    pub city: Option<&'static str>,
    pub shop: Option<i64>,
    pub amount: Option<i64>,
}

#[derive(Debug)]
pub struct Table {
    pub granularity: &'static str,
    pub dimensions: Vec<&'static str>,
    since: Option<i64>,
    until: Option<i64>,
    period_hours: Option<i64>,
    missing_granules: usize,
    priority: i32,
}

impl World {
    pub fn random(rng: &mut Rng) -> Self {
        let zone = TimeZone::get(rng.choice(["UTC", "Asia/Kolkata", "America/New_York"]).unwrap()).unwrap();
        let begins = rng.choice(BEGINNINGS).unwrap().parse::<Timestamp>().unwrap().as_second();
        let (now, folder) = (begins + rng.i64(DAYS * DAY - 9 * DAY..DAYS * DAY), tempfile::tempdir().unwrap());
        let mut world = Self { zone, now, events: Vec::new(), tables: Vec::new(), begins, folder };
        world.tables = (0..rng.usize(1..=4)).map(|_| world.random_table(rng)).collect();
        if rng.bool() {
            world.tables.push(Table::live("1s"));
        }
        let starts = GRANULARITIES.map(|granularity| format!("'at_{granularity}'")).join(", ");
        world.database().execute_batch(&format!("CREATE TABLE events ({starts}, city, shop, amount)")).unwrap();
        let times: Vec<i64> = (0..200).map(|_| world.instant(rng).min(now)).collect();
        world.add(times.into_iter().map(|at| Event::random(rng, at)).collect());
        world
    }

    fn random_table(&self, rng: &mut Rng) -> Table {
        let granularity = rng.choice(["1s", "5m", "1h", "1h", "1d", "1d", "1w", "1M"]).unwrap();
        let [a, b] = [(); 2].map(|()| self.floor(granularity, self.instant(rng)));
        Table {
            granularity,
            dimensions: ["city", "shop"].into_iter().filter(|_| rng.u8(..5) > 0).collect(),
            since: (rng.u8(..3) == 0).then_some(a.min(b)),
            until: (rng.u8(..3) == 0 && a != b).then_some(a.max(b)),
            period_hours: (rng.u8(..4) == 0).then(|| rng.i64(1..20 * 24)),
            missing_granules: rng.usize(..3),
            priority: rng.choice([0, 0, 0, 1, -1]).unwrap(),
        }
    }

    /// Often at a boundary or next to one, where mistakes are made.
    pub fn instant(&self, rng: &mut Rng) -> i64 {
        let at = if rng.u8(..5) == 0 { self.now - rng.i64(0..7_200) } else { rng.i64(self.begins..self.now) };
        self.floor(rng.choice(GRANULARITIES).unwrap(), at) - rng.choice([0, 0, 0, 1]).unwrap()
    }

    pub fn floor(&self, granularity: &str, at: i64) -> i64 {
        let local = Timestamp::from_second(at).unwrap().to_zoned_datetime(self.zone.clone());
        let step = |seconds: i64| at - (at + i64::from(local.offset().seconds())).rem_euclid(seconds);
        let date = match granularity {
            "1s" => return at,
            "5m" => return step(300),
            "15m" => return step(900),
            "1h" => return step(3_600),
            "1d" => local.date(),
            "1w" => local.date() - local.weekday().to_monday_zero_offset().days(),
            _ => local.date().first_of_month(),
        };
        date.to_zoned_datetime(self.zone.clone()).unwrap().timestamp().as_second()
    }

    /// The first boundary after `at`.
    pub fn next(&self, granularity: &str, at: i64) -> i64 {
        let longest = [1, 300, 900, 3_600, DAY + 3_600, 8 * DAY, 32 * DAY];
        let place = GRANULARITIES.iter().position(|known| *known == granularity).unwrap();
        self.floor(granularity, self.floor(granularity, at) + longest[place])
    }

    pub fn held(&self, table: &Table) -> Range<i64> {
        let oldest = table.period_hours.map(|hours| self.next(table.granularity, self.now - hours * 3_600 - 1));
        let running_end = self.next(table.granularity, self.now);
        let end = (0..table.missing_granules).fold(running_end, |end, _| self.floor(table.granularity, end - 1));
        table.since.max(oldest).unwrap_or(0)..table.until.map_or(end, |until| until.min(end))
    }

    pub fn add(&mut self, events: Vec<Event>) {
        let rows = events.iter().map(|event| {
            let starts = GRANULARITIES.map(|granularity| self.floor(granularity, event.at).to_string()).join(", ");
            let values = json!([event.city, event.shop, event.amount]).to_string().replace('"', "'");
            format!("({starts}, {})", values.trim_matches(['[', ']']))
        });
        let insert = format!("INSERT INTO events VALUES {}", rows.collect::<Vec<_>>().join(", "));
        self.database().execute_batch(&insert).unwrap();
        self.events.extend(events);
    }

    fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.folder.path().join("events.sqlite")).unwrap();
        database.pragma_update(None, "synchronous", "off").unwrap();
        database
    }

    /// Writes the view, in which each table has the rows of the time that `stored` gives it.
    pub fn config(&self, cache: &str, amount: &str, stored: impl Fn(&Table) -> Range<i64>) -> Config {
        let tables =
            self.tables.iter().enumerate().map(|(place, it)| (format!("t{place}"), it.view(amount, stored(it))));
        let view = json!({
            "topic": "sales", "timezone": self.zone.iana_name(),
            "dimensions": { "city": {}, "shop": { "type": "integer" } },
            "metrics": {
                "orders": { "type": "integer", "merge": "sum" }, "revenue": { "type": "integer", "merge": "sum" },
                "largest": { "type": "integer", "merge": "max" }, "prices": { "type": "integer" },
                "mean": { "formula": "revenue / orders" }, "per_price": { "formula": "orders / prices" },
            },
            "tables": tables.collect::<Json>(),
        });
        std::fs::create_dir_all(self.folder.path().join("views")).unwrap();
        std::fs::write(self.folder.path().join("views/sales.yaml"), format!("{view:#}")).unwrap();
        let config = format!("sources: {{ main: {{ engine: sqlite, path: events.sqlite }} }}\ncache: {cache}");
        Config::from_yaml(&config, self.folder.path()).unwrap()
    }

    pub async fn ask(&self, connector: &DefaultConnector, request: &Json) -> (Result<Json>, Context) {
        let mut context = Context::of_operator();
        context.now = self.now;
        let request = Request::parse(request.to_string().as_bytes(), connector.catalog().syntax()).unwrap();
        let answer = connector.answer(&request, &context).await;
        (answer.map(|answer| serde_json::from_str(&answer.to_json()).unwrap()), context)
    }
}

impl Event {
    pub fn random(rng: &mut Rng, at: i64) -> Self {
        let city = rng.choice([Some("Oslo"), Some("Oslo"), Some("oslo"), Some("北京"), None]).unwrap();
        let shop = rng.choice([Some(1), Some(2), None]).unwrap();
        Self { at, city, shop, amount: (rng.u8(..8) > 0).then(|| rng.i64(-3..20)) }
    }
}

impl Table {
    /// It holds all time, and every dimension.
    pub fn live(granularity: &'static str) -> Self {
        let (since, until, period_hours, missing_granules, priority) = Default::default();
        Self { granularity, dimensions: vec!["city", "shop"], since, until, period_hours, missing_granules, priority }
    }

    fn view(&self, amount: &str, Range { start, end }: Range<i64>) -> Json {
        let (at, keys) = (format!("at_{}", self.granularity), [&["amount"], &self.dimensions[..]].concat().join(", "));
        let from = format!(
            "(SELECT {at} AS at, {keys}, count(*) AS n FROM events WHERE {at} >= {start} AND {at} < {end} GROUP BY {at}, {keys})"
        );
        json!({
            "source": "main", "from": from, "time": { "column": "at", "type": "epoch_seconds" },
            "granularity": self.granularity, "dimensions": self.dimensions, "priority": self.priority,
            "since": self.since, "until": self.until, "delay": self.missing_granules,
            "period": self.period_hours.map(|hours| format!("{hours}h")),
            "metrics": {
                "orders": "sum(n)", "revenue": format!("sum(n * {amount})"),
                "largest": format!("max({amount})"), "prices": "count(DISTINCT amount)",
            },
        })
    }
}

/// The span of a warning, or of a table's use.
pub fn span_of(json: &Json) -> Range<i64> {
    let second = |key: &str| json[key].as_str().unwrap().parse::<Timestamp>().unwrap().as_second();
    second("start")..second("end")
}

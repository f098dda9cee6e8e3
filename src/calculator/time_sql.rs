//! A table's time in SQL. The proxy works out every offset, and the engine does only integer arithmetic.

use super::dialect::Dialect;
use super::predicate::Predicate;
use crate::time::{DAY, EARLIEST, Granularity, Grid, LATEST, Piece, Span, WeekStart, Zone};
use crate::view::{TimeColumn, TimeKind};

/// A `CASE` with more branches than this becomes a tree, so that a row meets few of them.
const MOST_BRANCHES: usize = 16;
/// More than any two zones are apart.
const WIDEST_OFFSETS: i64 = 2 * DAY;

/// Here a *value* is what the column holds, in seconds: an instant, or a clock reading.
pub(super) struct TimeSql<'a> {
    dialect: &'a dyn Dialect,
    time: &'a TimeColumn,
    pub column: String,
}

impl<'a> TimeSql<'a> {
    pub fn new(dialect: &'a dyn Dialect, time: &'a TimeColumn) -> Self {
        Self { dialect, time, column: column(dialect, &time.column) }
    }

    /// Bare comparisons with literals, so that indexes and partitions work.
    pub fn within(&self, span: Span) -> Vec<Predicate> {
        let bound = |sign, instant| Predicate::compare(&self.column, sign, &self.literal(self.first_value(instant)));
        let mut tests = Vec::new();
        if span.start > EARLIEST {
            tests.push(bound(">=", span.start));
            tests.extend(self.partitions(">", self.least_reading(span)));
        }
        if span.end < LATEST {
            tests.push(bound("<", span.end));
            tests.extend(self.partitions("<", self.greatest_reading(span)));
        }
        tests
    }

    /// The column's value in seconds, for a row of `span`.
    pub fn seconds(&self, span: Span) -> String {
        let may_be_negative = span.start < WIDEST_OFFSETS;
        let TimeKind::Text(format) = &self.time.kind else {
            return self.dialect.seconds(&self.column, &self.time.kind, may_be_negative);
        };
        let mut pieces = Vec::new();
        for (field, before) in format.fields.iter().zip(["", "-", "-", " ", ":", ":"]) {
            pieces.extend((!before.is_empty()).then(|| self.dialect.text(before)));
            pieces.push(self.dialect.substring(&self.column, field.position, field.width));
        }
        let unspelt = &"-01-01 00:00:00"[3 * (format.fields.len() - 1)..];
        pieces.extend((!unspelt.is_empty()).then(|| self.dialect.text(unspelt)));
        self.dialect.seconds(&self.dialect.concat(&pieces), &self.time.kind, may_be_negative)
    }

    pub fn instant_of(&self, value: i64) -> i64 {
        if self.time.kind.is_reading() { self.time.zone.instant(value) } else { value }
    }

    /// The start of the bucket that holds a row of `span`.
    pub fn bucket(&self, buckets: &Grid, span: Span) -> String {
        let (seconds, zone) = (self.seconds(span), &self.time.zone);
        // With a number that is never negative, one remainder is enough.
        let is_late = |step: i64| span.start > step + WIDEST_OFFSETS;
        let arithmetic = |piece, offset: i64| match piece {
            Piece::Constant(start) => self.dialect.integer(start),
            Piece::Floor { step, phase } => {
                let past = format!("{} % {step}", minus(&seconds, (phase + offset).rem_euclid(step)));
                let past = if is_late(step) { past } else { format!("({past} + {step}) % {step}") };
                format!("{} - {past}", minus(&seconds, offset))
            }
        };
        let mut branches = Vec::new();
        for (stretch, piece) in buckets.pieces(span) {
            if !self.time.kind.is_reading() {
                branches.push((stretch.start, arithmetic(piece, 0)));
                continue;
            }
            for start in zone.segments(stretch).map(|segment| segment.start) {
                let (first, shown) = (zone.first_reading(start), zone.reading(start));
                // Readings that the clock skipped count as the moment of its jump.
                branches.extend((first < shown).then(|| (first, self.dialect.integer(buckets.floor(start)))));
                branches.push((first.max(shown), arithmetic(piece, zone.offset_at(start))));
            }
        }
        self.case(branches)
    }

    /// The seconds of its bucket that are in `span`.
    pub fn gap(&self, buckets: Option<&Grid>, span: Span) -> String {
        let Some(buckets) = buckets else { return span.seconds().to_string() };
        let mut lengths: Vec<Span> = buckets.buckets(span).map(|bucket| bucket.intersect(span)).collect();
        lengths.dedup_by_key(|bucket| bucket.seconds());
        let branch = |bucket: &Span| (self.first_value(bucket.start), bucket.seconds().to_string());
        let case = self.case(lengths.iter().map(branch).collect());
        if case.starts_with("CASE") { format!("max({case})") } else { case }
    }

    /// Each branch holds from its value up to the next one's.
    fn case(&self, mut branches: Vec<(i64, String)>) -> String {
        branches.iter_mut().for_each(|(from, _)| *from = self.storable(*from));
        branches.dedup_by(|next, kept| (next.0 <= kept.0).then(|| std::mem::swap(next, kept)).is_some());
        branches.dedup_by(|next, kept| next.1 == kept.1);
        while branches.len() > 1 {
            let case = |chunk: &[(i64, String)]| {
                let when = |pair: &[(i64, String)]| {
                    format!("WHEN {} < {} THEN {} ", self.column, self.literal(pair[1].0), pair[0].1)
                };
                let (whens, last) = (chunk.windows(2).map(when).collect::<String>(), &chunk[chunk.len() - 1].1);
                (chunk[0].0, if whens.is_empty() { last.clone() } else { format!("CASE {whens}ELSE {last} END") })
            };
            branches = branches.chunks(MOST_BRANCHES).map(case).collect();
        }
        branches.pop().map_or_else(|| "0".to_owned(), |(_, sql)| sql)
    }

    /// The least value that stands for `instant` or later.
    fn first_value(&self, instant: i64) -> i64 {
        if self.time.kind.is_reading() { self.time.zone.first_reading(instant) } else { instant }
    }

    /// The least value from `value` on that the column can spell.
    fn storable(&self, value: i64) -> i64 {
        let granularity = Granularity::of(1, self.time.kind.resolution());
        Grid { granularity, zone: Zone::default(), week_start: WeekStart::default() }.ceil(value.max(EARLIEST))
    }

    fn literal(&self, value: i64) -> String {
        let value = self.storable(value);
        match &self.time.kind {
            TimeKind::EpochSeconds => value.to_string(),
            TimeKind::EpochMillis => (value * 1000).to_string(),
            TimeKind::Text(format) => self.dialect.text(&format.render(value)),
            TimeKind::Date => self.dialect.date(value),
            TimeKind::Datetime => self.dialect.datetime(&self.column, value),
            TimeKind::Instant => self.dialect.instant(value),
        }
    }

    /// A clock that falls back shows readings from before the span's start, or did show some after its end.
    fn least_reading(&self, span: Span) -> i64 {
        let zone = &self.time.zone;
        let starts = zone.segments(span).take(2).map(|segment| zone.reading(segment.start));
        starts.fold(zone.first_reading(span.start), i64::min)
    }

    fn greatest_reading(&self, span: Span) -> i64 {
        let zone = &self.time.zone;
        zone.reading(span.end - 1).max(zone.first_reading(span.end) - 1)
    }

    /// The partitions, read as one tuple, are at or beyond those of `reading`.
    fn partitions(&self, sign: &str, reading: i64) -> Option<Predicate> {
        self.time.partitions.iter().rev().fold(None, |finer, (name, format)| {
            let (name, value) = (column(self.dialect, name), self.dialect.text(&format.render(reading)));
            let at_or_beyond = Predicate::compare(&name, &format!("{sign}="), &value);
            let or_finer = finer.map(|finer| Predicate::any(vec![Predicate::compare(&name, sign, &value), finer]));
            Some(Predicate::all([at_or_beyond].into_iter().chain(or_finer).collect()))
        })
    }
}

/// A name is quoted. One that is qualified, quoted or a call is SQL already.
fn column(dialect: &dyn Dialect, name: &str) -> String {
    if name.contains(['.', '(', '`', '"']) { name.to_owned() } else { dialect.name(name) }
}

fn minus(sql: &str, number: i64) -> String {
    match number {
        0 => sql.to_owned(),
        ..0 => format!("({sql} + {})", -number),
        _ => format!("({sql} - {number})"),
    }
}

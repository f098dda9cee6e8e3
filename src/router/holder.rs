//! Which time each fit table holds: what its view declares, less what its rows contradict.
//!
//! 1. A table holds the days on which it has rows.
//! 2. A rollup's newest granule may be half loaded, so it goes to a finer table that has rows in it.
//! 3. A table's empty hours go to a finer table that has rows in them. Those beside its empty days go to any that has.
//! 4. A table holds the silence after its newest row, if its rhythm explains that.
//! 5. It holds a day on which no table has rows, if one of them takes that day as quiet and none as missed, or if one
//!    of them is `sparse`.

use super::SurveyKey;
use super::survey::Presence;
use crate::time::{Grid, LATEST, Span, Spans, Unit};
use crate::view::TableId;

/// A fit table, and the time that it holds.
#[derive(Clone, Debug)]
pub(super) struct Holder {
    pub table: TableId,
    pub granules: Grid,
    /// What the view and the watermark say that it holds.
    pub declared: Span,
    /// `None` where its rows are not asked about.
    pub survey: Option<SurveyKey>,
    pub presence: Presence,
    /// Any silence is normal.
    pub is_sparse: bool,
    /// No other table fits the query.
    pub is_alone: bool,
    /// A statement of the user's says how far it is loaded.
    pub reports_progress: bool,
    pub held: Spans,
    /// Time that it leaves to other tables by the rules 2 and 3, and that it can serve where they are of no help.
    pub spare: Spans,
}

/// Sets what each of them holds.
pub(super) fn settle_holdings(holders: &mut [Holder], now: i64) {
    let handed_over: Vec<Spans> = holders.iter().map(|holder| holder.left_to_finer(holders, now)).collect();
    let mut with_rows: Vec<Spans> = holders.iter().map(Holder::with_rows).collect();
    for (with_rows, handed_over) in with_rows.iter_mut().zip(&handed_over) {
        *with_rows = with_rows.without(handed_over);
    }
    let sure = |(holder, with_rows): (&Holder, &Spans)| with_rows.without(&holder.presence.empty_hours);
    let sure: Vec<Spans> = holders.iter().zip(&with_rows).map(sure).collect();
    for (holder, with_rows) in holders.iter().zip(&mut with_rows) {
        for (other, sure) in holders.iter().zip(&sure) {
            let is_finer = other.granule_seconds() < holder.granule_seconds();
            let doubtful = if is_finer { holder.presence.empty_hours.clone() } else { holder.fringes() };
            *with_rows = with_rows.without(&doubtful.intersect(sure));
        }
    }
    let quiet = quiet_days(holders);
    let mut held = Vec::new();
    for (index, holder) in holders.iter().enumerate() {
        let empty = holder.presence.empty.clip(holder.declared);
        let silent_everywhere = empty.without(&rows_in_others(holders, &with_rows, &holder.presence.empty));
        let excused = silent_everywhere.intersect(&quiet).union(&holder.quiet_tail(&silent_everywhere));
        held.push(with_rows[index].union(&excused.without(&handed_over[index])));
    }
    let held_by_any: Spans = held.iter().flat_map(Spans::iter).collect();
    for (holder, held) in holders.iter_mut().zip(held) {
        let newest = holder.presence.newest.filter(|&newest| held_by_any.covers(newest));
        holder.spare =
            holder.presence.empty_hours.iter().chain(newest).collect::<Spans>().clip(holder.declared).without(&held);
        holder.held = held;
    }
}

/// The days on which it is no fault that no table has rows.
fn quiet_days(holders: &[Holder]) -> Spans {
    let of_each = |spans_of: fn(&Holder) -> Spans| -> Spans {
        holders.iter().flat_map(|holder| spans_of(holder).within(holder.declared).collect::<Vec<_>>()).collect()
    };
    let quiet = of_each(|holder| holder.presence.quiet_days.clone());
    let missed = of_each(|holder| holder.presence.missed_days.clone());
    let sparse = of_each(|holder| if holder.is_sparse { holder.presence.empty.clone() } else { Spans::default() });
    quiet.without(&missed).union(&sparse)
}

/// The whole days of `empty` on which other tables have, or may have, rows.
fn rows_in_others(holders: &[Holder], with_rows: &[Spans], empty: &Spans) -> Spans {
    let mut found = Spans::default();
    for (other, with_rows) in holders.iter().zip(with_rows) {
        let days = other.granules.at_least(Unit::Day);
        let whole_days: Spans = empty.iter().map(|span| days.inside(span)).collect();
        found = found.union(&with_rows.intersect(&whole_days));
    }
    found
}

impl Holder {
    fn with_rows(&self) -> Spans {
        Spans::from(self.declared).without(&self.presence.empty)
    }

    /// A `since` or a `period` says where the rows begin, so the hours after that are as sure as any.
    fn fringes(&self) -> Spans {
        self.presence.fringes.iter().filter(|fringe| fringe.start > self.declared.start).collect()
    }

    /// The time from its newest granule on, where a finer table can answer for that granule.
    fn left_to_finer(&self, holders: &[Self], now: i64) -> Spans {
        let Some(newest) = self.presence.newest.filter(|newest| newest.end <= now && !self.reports_progress) else {
            return Spans::default();
        };
        // Where its own rows go back further than a finer table's, that one's first hours have likely expired.
        let goes_back_further = self.with_rows().contains(newest.start - 1);
        let can_answer = |finer: &&Self| {
            finer.granule_seconds() < self.granule_seconds()
                && finer.granules.inside(finer.declared.intersect(newest)) == newest
                && finer.with_rows().overlaps(newest)
                && !finer.presence.before_oldest.contains(newest.start)
                && !(goes_back_further && finer.fringes().contains(newest.start))
        };
        holders.iter().filter(can_answer).map(|finer| Span::new(newest.start, finer.declared.end)).collect()
    }

    /// The part of `silence` after the newest row, if that is no fault.
    fn quiet_tail(&self, silence: &Spans) -> Spans {
        match self.presence.newest {
            Some(newest) if self.presence.is_tail_quiet || self.reports_progress => {
                silence.clip(Span::new(newest.end, LATEST))
            }
            _ => Spans::default(),
        }
    }

    pub fn granule_seconds(&self) -> i64 {
        self.granules.granularity.seconds()
    }

    /// The whole granules of `span`. As nothing is stored after the `present`, any granule may end there.
    pub fn whole_granules(&self, span: Span, present: Option<i64>) -> Span {
        let end = if Some(span.end) == present { span.end } else { self.granules.floor(span.end) };
        Span::new(self.granules.ceil(span.start), end)
    }

    /// The whole granules that it holds of `allowed`.
    pub fn servable(&self, allowed: &Spans, present: Option<i64>) -> Spans {
        self.held.intersect(allowed).iter().map(|span| self.whole_granules(span, present)).collect()
    }

    /// The same table, holding the empty hours of its spare time too.
    pub fn with_spare_hours(&self) -> Self {
        Self { held: self.held.union(&self.spare.intersect(&self.presence.empty_hours)), ..self.clone() }
    }

    /// The same table, holding all its spare time too.
    pub fn with_spare(&self) -> Self {
        Self { held: self.held.union(&self.spare), ..self.clone() }
    }

    /// `spans`, joined over the time between them in which it has no rows. One statement can read across that.
    pub fn bridged(&self, spans: &Spans) -> Spans {
        spans.iter().chain(spans.gaps().iter().filter(|&gap| self.presence.empty.covers(gap))).collect()
    }
}

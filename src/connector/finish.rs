//! The last steps of a query: `having`, the order, `offset` and `limit`.

use std::sync::Arc;

use super::query::{Field, Query};
use super::scope::Scope;
use crate::dsl::{Filter, Test};
use crate::error::{Code, Error, Result};
use crate::format::{Answer, ColumnType, Heading};
use crate::frame::{Column, DataType, Direction, Frame, Scalar, sorted_rows};
use crate::view::View;

impl Scope<'_> {
    pub fn finish(&self, query: &Query<'_>, mut frame: Frame) -> Result<Answer> {
        let request = query.request;
        if let Some(having) = &query.having {
            // Testing cannot be interrupted, so a timeout would not bound it.
            let tests = having.size();
            if tests > 100 && tests.saturating_mul(frame.len()) > 100_000_000 {
                let detail = format!("having has {tests} tests, too many for {} rows; use `in`", frame.len());
                return Err(Error::new(Code::LimitExceeded, detail).at("/having"));
            }
            let having = having.try_map(&mut |&field, test| {
                let place = query.place(field);
                Ok((place, for_column(test, &frame.columns[place])))
            })?;
            frame = matching(frame, &having);
        }
        let wanted = frame.len().saturating_sub(request.offset).min(request.limit.unwrap_or(usize::MAX));
        self.admit_rows(wanted)?;

        let ties = [Field::Time].into_iter().chain(request.has_other().then_some(Field::IsOther));
        let ties = ties.chain((0..query.groups.len()).map(Field::Group)).map(|field| (field, Direction::Ascending));
        let keys = query.orders.iter().copied().chain(ties);
        let keys = keys.map(|(field, direction)| (&*frame.columns[query.place(field)], direction));
        let rows = sorted_rows(frame.len(), &keys.collect::<Vec<_>>());

        let columns: Vec<_> =
            query.columns.iter().map(|(_, field)| frame.columns[query.place(*field)].clone()).collect();
        drop(frame);
        let heading =
            |((name, field), column): (&(String, Field), &Arc<Column>)| query.heading(self.view, name, *field, column);
        let headings = query.columns.iter().zip(&columns).map(heading).collect();
        let frame = Frame { columns }.take(&rows[request.offset.min(rows.len())..][..wanted]);
        Ok(Answer { headings, frame, zone: query.zone.clone(), ..Answer::default() })
    }
}

/// The rows that match a filter over the frame's columns.
pub(super) fn matching(frame: Frame, filter: &Filter<usize>) -> Frame {
    let matches = |row: &usize| filter.matches(&|&place| frame.columns[place].get(*row));
    let rows: Vec<usize> = (0..frame.len()).filter(matches).collect();
    frame.take(&rows)
}

/// A group of `type: any` shows its type only now.
pub(super) fn for_column(test: &Test, column: &Column) -> Test {
    let convert = |value: &Scalar| {
        let converted = match column {
            Column::Text(_) => value.convert(DataType::String),
            Column::Integer(_) | Column::Float(_) | Column::Decimal(_) if matches!(value, Scalar::Text(_)) => {
                value.number()
            }
            _ => None,
        };
        converted.unwrap_or_else(|| value.clone())
    };
    match test {
        Test::Compare(comparison, value) => Test::Compare(*comparison, convert(value)),
        Test::In(values) => Test::one_of(values.iter().map(convert).collect()),
        Test::Regex(_) => test.clone(),
    }
}

impl Query<'_> {
    /// Where the pipeline leaves a column.
    fn place(&self, field: Field) -> usize {
        let (metrics, compared) = (1 + self.groups.len(), 1 + self.groups.len() + self.metrics.len());
        match field {
            Field::Time => 0,
            Field::Group(place) => 1 + place,
            Field::Metric(place) => metrics + place,
            Field::Previous(place) => compared + 2 * place,
            Field::Change(place) => compared + 2 * place + 1,
            Field::IsOther => compared + if self.request.compare.is_some() { 2 * self.shown } else { 0 },
        }
    }

    fn heading(&self, view: &View, name: &str, field: Field, column: &Column) -> Heading {
        let metric = |place: usize, suffix: &str| {
            let metric = &view[self.metrics[place]];
            let alias = metric.alias.as_ref().map(|alias| format!("{alias}{suffix}"));
            Heading { alias, unit: metric.unit.clone(), ..Heading::new(name, ColumnType::of(metric.kind, column)) }
        };
        match field {
            Field::Time => Heading::new(name, ColumnType::Time),
            Field::IsOther => Heading::new(name, ColumnType::Boolean),
            Field::Group(place) => {
                let group = &view[self.groups[place]];
                Heading { alias: group.alias.clone(), ..Heading::new(name, ColumnType::of(group.kind, column)) }
            }
            Field::Metric(place) => metric(place, ""),
            Field::Previous(place) => metric(place, ", previous"),
            Field::Change(place) => Heading { kind: ColumnType::Float, unit: None, ..metric(place, ", change") },
        }
    }
}

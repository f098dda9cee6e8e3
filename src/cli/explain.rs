//! `metricgate explain`

use std::io::IsTerminal;
use std::process::ExitCode;

use serde_json::Value as Json;

use super::query::Input;
use super::terminal::{plain, print};
use crate::connector::Context;
use crate::error::Result;

const BAR_WIDTH: usize = 64;
const SHADES: [char; 4] = ['█', '▒', '▓', '░'];
const GAP: char = '·';

#[derive(clap::Args)]
#[command(after_help = "Examples:
  metricgate explain request.json
  metricgate explain request.json | jq -r '.steps[].statements[].sql'")]
pub(super) struct Explain {
    #[command(flatten)]
    input: Input,
    /// How to write the plan [default: text on a terminal, and JSON in a pipe]
    #[arg(short, long, value_parser = ["text", "json"])]
    format: Option<String>,
}

impl Explain {
    pub async fn run(self) -> Result<ExitCode> {
        let (connector, request) = self.input.read().await?;
        let plan = connector.explain(&request, &Context::of_operator()).await?;
        let is_text = self.format.map_or_else(|| std::io::stdout().is_terminal(), |format| format == "text");
        print(if is_text {
            lines(&plan).iter().map(|line| plain(line) + "\n").collect()
        } else {
            format!("{plan:#}\n")
        })
    }
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

fn during(json: &Json) -> String {
    format!("{} → {}", text(&json["start"]), text(&json["end"]))
}

fn lines(plan: &Json) -> Vec<String> {
    let buckets = plan["meta"]["granularity"].as_str().map(|it| format!(", by {it}")).unwrap_or_default();
    let mut lines = Vec::new();
    for step in items(&plan["steps"]) {
        let buckets = if matches!(text(&step["step"]), "rows" | "previous") { &*buckets } else { "" };
        lines.push(format!("{} of {}: {}{buckets}", text(&step["step"]), text(&plan["topic"]), during(step)));
        items(&step["routes"]).for_each(|route| describe_route(step, route, &mut lines));
        for statement in items(&step["statements"]) {
            lines.extend([
                String::new(),
                format!("  -- {} on {}", text(&statement["table"]), text(&statement["source"])),
            ]);
            let sql = statement["sql"].as_str().unwrap_or("(computed by a calculator)");
            lines.extend(
                sql.lines()
                    .filter(|line| !line.trim().is_empty())
                    .map(|line| format!("  {}", line.replace('\t', "  "))),
            );
        }
        lines.extend(step["note"].as_str().map(|note| format!("  -- {note}")).into_iter().chain([String::new()]));
    }
    if lines.is_empty() {
        lines.push("No table is read.".to_owned());
    }
    lines.extend(
        items(&plan["meta"]["warnings"]).map(|it| format!("warning: {}: {}", text(&it["code"]), text(&it["message"]))),
    );
    lines
}

fn describe_route(step: &Json, route: &Json, lines: &mut Vec<String>) {
    let mut tables = Vec::new();
    let mut shade = |table| {
        let place = tables.iter().position(|known| *known == table).unwrap_or(tables.len());
        tables.extend((place == tables.len()).then_some(table));
        SHADES[place % SHADES.len()]
    };
    let served = items(&route["stretches"]).map(|it| (shade(text(&it["table"])), text(&it["table"]), it));
    let mut pieces: Vec<_> = served.chain(items(&route["gaps"]).map(|gap| (GAP, "(no table)", gap))).collect();
    pieces.sort_by_key(|(_, _, piece)| second(&piece["start"]));

    let whole = route["partOf"].as_str().map(|whole| format!(", a part of {whole}")).unwrap_or_default();
    lines.extend([String::new(), format!("  {}{whole}", route["metric"].as_str().unwrap_or("values"))]);
    lines.push(format!("  │{}│", bar(step, pieces.iter().map(|&(shade, _, piece)| (shade, piece)))));
    let passed_over = items(&route["passedOver"]).map(|it| (' ', text(&it["table"]), text(&it["reason"]).to_owned()));
    let legend: Vec<_> =
        pieces.iter().map(|&(shade, name, piece)| (shade, name, during(piece))).chain(passed_over).collect();
    let width = legend.iter().map(|(_, name, _)| name.chars().count()).max().unwrap_or(0);
    lines.extend(legend.iter().map(|(shade, name, what)| format!("   {shade} {name:width$}  {what}")));
}

fn second(time: &Json) -> i64 {
    text(time).parse::<jiff::Timestamp>().map_or(0, |time| time.as_second())
}

/// However short a piece is, it gets a cell. Time that is yet to come stays blank.
fn bar<'a>(step: &Json, pieces: impl ExactSizeIterator<Item = (char, &'a Json)>) -> String {
    let (start, end) = (second(&step["start"]), second(&step["end"]));
    let cell = |time: &Json| ((second(time) - start).max(0) * BAR_WIDTH as i64 / (end - start).max(1)) as usize;
    let (count, mut cells) = (pieces.len(), Vec::new());
    for (place, (shade, piece)) in pieces.enumerate() {
        let room = BAR_WIDTH.saturating_sub(count - place - 1);
        cells.resize(cell(&piece["end"]).min(room).max(cells.len() + 1), shade);
    }
    format!("{:BAR_WIDTH$}", String::from_iter(cells))
}

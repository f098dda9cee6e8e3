//! The ways to a result: a stream, a link that needs no credentials, and a preview.

use std::io::Seek;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;

use super::record::Output;
use super::{Job, Jobs, hex};
use crate::connector::now;
use crate::error::{Code, Error, Result};
use crate::format::{Format, Reprint, Splitter};

const PREVIEW_LINES: usize = 10;
const PREVIEW_BYTES: u64 = 256 << 10;

pub(crate) struct Download {
    pub format: Format,
    /// The value of `Content-Disposition`.
    pub disposition: String,
    pub warning_codes: Vec<String>,
    /// Where that is known beforehand.
    pub bytes: Option<u64>,
    pub body: Pieces,
}

type Pieces = BoxStream<'static, Result<Bytes>>;

impl Jobs {
    pub async fn download(&self, job: &Job, format: Format) -> Result<Download> {
        match (&job.output, &job.error) {
            (Some(output), _) => self.open_output(&job.job_id, job.rows, output, format).await,
            (None, Some(problem)) if problem.code == Code::Forbidden.as_str() => {
                Err(Error::new(Code::Forbidden, &problem.detail))
            }
            (None, problem) => {
                let cause = problem.as_ref().map(|problem| format!(": {}", problem.detail)).unwrap_or_default();
                let detail = format!("there is no result, as the job is {}{cause}", job.status.as_str());
                Err(Error::new(Code::NoResult, detail))
            }
        }
    }

    /// A link to the CSV, if there is a result: S3's own, or one to the gateway at `base`.
    pub async fn link(&self, job: &Job, base: &str) -> Result<Option<String>> {
        let (Some(output), id, life) = (&job.output, &job.job_id, self.settings.link_life.0) else { return Ok(None) };
        let content_type = Format::Csv.content_type().to_owned();
        let headers = [("content-type", content_type), ("content-disposition", output.disposition(id, Format::Csv))];
        let presigned = self.results.presign(&output.file(Format::Csv), life, headers).await?;
        Ok(presigned.or_else(|| {
            let expires = (now() + life.as_secs() as i64).to_string();
            Some(format!("{base}/v1/jobs/{id}/download?expires={expires}&signature={}", output.sign(&expires)))
        }))
    }

    /// What a [`link`](Self::link) to the gateway leads to.
    pub async fn follow_link(&self, id: &str, expires: &str, signature: &str) -> Result<Download> {
        let is_signed =
            |output: &Output| verify_slices_are_equal(output.sign(expires).as_bytes(), signature.as_bytes()).is_ok();
        let job = self.queue.get(id).await?.and_then(|job| Some((job.rows, job.output.filter(is_signed)?)));
        match job.filter(|_| expires.parse().is_ok_and(|expires: i64| now() <= expires)) {
            Some((rows, output)) => self.open_output(id, rows, &output, Format::Csv).await,
            None => Err(Error::new(Code::Forbidden, "the link has expired or is not whole; ask the job for a new one")),
        }
    }

    /// The CSV's first lines, if there is a result.
    pub async fn preview(&self, job: &Job) -> Result<Option<String>> {
        let Some(output) = &job.output else { return Ok(None) };
        let start = self.results.start_of(&output.file(Format::Csv), output.csv_bytes.min(PREVIEW_BYTES)).await?;
        Ok(Some(first_lines(String::from_utf8_lossy(&start).trim_start_matches('\u{feff}'))))
    }

    /// JSON and CSV are stored. The others are made from the JSON, so that they cost nothing unless they are wanted.
    async fn open_output(&self, id: &str, rows: u64, output: &Output, format: Format) -> Result<Download> {
        let (stored, length) =
            if format == Format::Csv { (format, output.csv_bytes) } else { (Format::Json, output.json_bytes) };
        let stored = self.results.download(&output.file(stored), length).await?;
        let (bytes, body) = match format {
            Format::Json | Format::Csv => (Some(length), stored),
            Format::Ndjson => {
                let mut splitter = Splitter::default();
                (None, stored.map_ok(move |piece| splitter.lines(&piece).into()).boxed())
            }
            Format::Xlsx => spreadsheet(Reprint::new(output.captions.clone(), rows)?, stored).await?,
        };
        Ok(Download {
            format,
            disposition: output.disposition(id, format),
            warning_codes: output.warning_codes(),
            bytes,
            body,
        })
    }
}

/// It is whole, in a temporary file, before a byte is sent. A client that leaves stops the work at the next piece.
async fn spreadsheet(mut reprint: Reprint, mut json: Pieces) -> Result<(Option<u64>, Pieces)> {
    while let Some(piece) = json.try_next().await? {
        reprint = spawn_blocking(move || reprint.write(&piece).map(|()| reprint)).await.map_err(Error::internal)??;
    }
    let mut file = tempfile::tempfile().map_err(Error::internal)?;
    let mut file =
        spawn_blocking(move || reprint.finish(&mut file).map(|()| file)).await.map_err(Error::internal)??;
    let length = file.stream_position().and_then(|end| file.rewind().map(|()| end)).map_err(Error::internal)?;
    Ok((Some(length), ReaderStream::new(tokio::fs::File::from_std(file)).map_err(Error::internal).boxed()))
}

impl Output {
    fn file(&self, format: Format) -> String {
        format!("{}/result.{}", self.folder, format.extension())
    }

    fn warning_codes(&self) -> Vec<String> {
        let codes: std::collections::BTreeSet<_> = self.warnings.iter().filter_map(|it| it["code"].as_str()).collect();
        codes.into_iter().map(str::to_owned).collect()
    }

    /// The name has the warnings, as whoever clicks a link sees no header.
    fn disposition(&self, id: &str, format: Format) -> String {
        let name = [vec![id.to_owned()], self.warning_codes()].concat().join("-");
        format!("attachment;filename={name}.{}", format.extension())
    }

    fn sign(&self, expires: &str) -> String {
        hex(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.link_key.as_bytes()), expires.as_bytes()).as_ref())
    }
}

/// Whole records only, with `\n` between them. A line break within quotes ends none.
fn first_lines(csv: &str) -> String {
    let mut is_quoted = false;
    let ends_record = |character| {
        is_quoted ^= character == '"';
        character == '\n' && !is_quoted
    };
    let records = csv.split_inclusive(ends_record).take(PREVIEW_LINES);
    let whole = records.filter(|record| record.matches('"').count() % 2 == 0).filter_map(|it| it.strip_suffix("\r\n"));
    whole.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_preview_never_ends_inside_a_record() {
        assert_eq!(super::first_lines("a\r\n\"b\r\nc\"\r\n\"d\r\n"), "a\n\"b\r\nc\"");
        assert_eq!(super::first_lines("a\r\n12"), "a");
    }
}

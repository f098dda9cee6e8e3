//! A link to a job's CSV, which needs no header.
//!
//! It stands in for the caller who asked for it, so it is signed over all that let them read the job: their
//! credential, and the rights that the job took. Once either has changed, the signature no longer matches.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use serde::Deserialize;
use serde_json::json;

use super::grant::Right;
use super::record::Output;
use super::{Download, Job, Jobs};
use crate::connector::now;
use crate::error::{Code, Error, Result};
use crate::format::Format;
use crate::hex::hex;

/// A digest of a key with its settings, or of the settings that tokens are checked against.
pub(crate) type Fingerprint = [u8; 32];

/// A key or a token that a server has accepted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Credential {
    pub fingerprint: Fingerprint,
    /// In seconds since 1970.
    pub expires: Option<i64>,
}

/// The parameters of a link.
#[derive(Deserialize)]
pub(crate) struct Signature {
    pub expires: String,
    pub signature: String,
}

impl Jobs {
    /// A link to the gateway at `base`, if there is a result.
    pub fn link(&self, job: &Job, base: &str, credential: Credential) -> Option<String> {
        let latest = now().saturating_add(self.settings.link_life.0.as_secs() as i64);
        let expires = latest.min(credential.expires.unwrap_or(latest)).to_string();
        let signature = sign(job.output.as_ref()?, &expires, &credential.fingerprint, job.rights.as_ref()?);
        Some(format!("{base}/v1/jobs/{}/download?expires={expires}&signature={signature}", job.job_id))
    }

    /// What a link leads to, if it was made for one of the `accepted` credentials.
    pub async fn follow_link(
        &self,
        id: &str,
        link: &Signature,
        accepted: &[Fingerprint],
        strict: Option<bool>,
    ) -> Result<Download> {
        let record = self.queue.get(id).await?.ok_or_else(dead_link)?;
        let output = record.output.as_ref().ok_or_else(dead_link)?;
        let rights =
            record.grant.required_rights(&record.sources, &self.connector.catalog()).map_err(|_| dead_link())?;
        let is_signed_for = |fingerprint| {
            let expected = sign(output, &link.expires, fingerprint, &rights);
            verify_slices_are_equal(expected.as_bytes(), link.signature.as_bytes()).is_ok()
        };
        let is_in_time = link.expires.parse().is_ok_and(|expires: i64| now() <= expires);
        if !is_in_time || !accepted.iter().any(is_signed_for) {
            return Err(dead_link());
        }
        self.open_output(id, record.rows, output, Format::Csv, strict, &self.connector.job_budget()).await
    }
}

fn sign(output: &Output, expires: &str, fingerprint: &Fingerprint, rights: &[Right]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, output.link_key.as_bytes());
    let message = json!([expires, hex(fingerprint), rights]).to_string();
    hex(hmac::sign(&key, message.as_bytes()).as_ref())
}

fn dead_link() -> Error {
    let causes = "the link has expired, is not whole, or was made under rights that have changed";
    Error::new(Code::Forbidden, format!("{causes}; ask the job for a new one"))
}

//! TLS towards engines.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::engine::SourceSettings;
use crate::error::{Error, Result};

/// The source's private CA if it names one, else the system's roots. Reading those is slow: call it only for TLS.
pub(super) fn roots(settings: &SourceSettings) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = &settings.ca else {
        return Ok(rustls_native_certs::load_native_certs().certs);
    };
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(roots) if !roots.is_empty() => Ok(roots),
        Ok(_) => Err(Error::config(format!("{} holds no PEM certificate", path.display()))),
        Err(error) => Err(Error::config(format!("cannot read the CA {}: {error}", path.display()))),
    }
}

pub(super) fn client_config(settings: &SourceSettings) -> Result<ClientConfig> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots(settings)?);
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::internal)?;
    Ok(builder.with_root_certificates(store).with_no_client_auth())
}

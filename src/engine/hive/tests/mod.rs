mod faults;
mod jobs;
mod mock;
mod on_hive;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::engine::fixtures::statement;
use crate::engine::{Batch, EngineKind, Reporter, Source, SourceSettings, Statement};
use crate::error::Result;

fn settings(url: &str) -> SourceSettings {
    SourceSettings {
        engine: EngineKind::Hive,
        url: Some(url.into()),
        user: Some("reader".to_owned()),
        password: Some(mock::PASSWORD.into()),
        ..SourceSettings::default()
    }
}

fn local(port: u16) -> SourceSettings {
    settings(&format!("hive2://127.0.0.1:{port}"))
}

/// Starts a job. Aborting the task drops its stream.
fn start_job(source: &Arc<Source>, sql: &str) -> (tokio::task::JoinHandle<Result<Batch>>, Reporter) {
    let (source, job) = (source.clone(), Statement { handling: crate::engine::Handling::JOB, ..statement(sql) });
    let reporter = job.reporter.clone();
    (tokio::spawn(async move { source.fetch(job).await }), reporter)
}

async fn eventually(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Serves a plain port over TLS, with the certificates in `folder`.
async fn tls_front(folder: &std::path::Path, plain_port: u16) -> u16 {
    let chain = vec![CertificateDer::from_pem_file(folder.join("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.with_single_cert(chain, key).unwrap()));
    let (listener, port) = mock::listen().await;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let accepting = acceptor.accept(socket);
            tokio::spawn(async move {
                let mut secured = accepting.await?;
                let mut plain = tokio::net::TcpStream::connect(("127.0.0.1", plain_port)).await?;
                tokio::io::copy_bidirectional(&mut secured, &mut plain).await
            });
        }
    });
    port
}

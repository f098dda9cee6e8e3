mod faults;
mod servers;

use std::process::Command;
use std::sync::Arc;

use futures_util::TryStreamExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

use crate::engine::{Batch, Engine, SourceSettings, Statement};
use crate::error::Result;

fn open(settings: &SourceSettings, port: u16) -> Box<dyn Engine> {
    super::open(settings, &format!("http://127.0.0.1:{port}")).unwrap()
}

fn statement(sql: &str) -> Statement {
    Statement { sql: sql.into(), tag: uuid::Uuid::new_v4().to_string(), ..Statement::default() }
}

/// Every cell, row by row.
async fn cells(engine: &dyn Engine, sql: &str) -> Result<Vec<String>> {
    let batches: Vec<Batch> = engine.run(statement(sql)).try_collect().await?;
    let rows = batches.iter().flat_map(|batch| (0..batch.len()).map(move |row| (batch, row)));
    Ok(rows.flat_map(|(batch, row)| batch.columns.iter().map(move |column| format!("{:?}", column.get(row)))).collect())
}

/// Serves a port over TLS as 127.0.0.1. The folder holds `ca.pem`, which signed it, and `other.pem`, which did not.
async fn tls_front(behind: u16) -> (u16, TempDir) {
    let folder = TempDir::new().unwrap();
    for arguments in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=other -keyout other.key -out other.pem",
        "-subj /CN=front -keyout front.key -out front.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let arguments = format!("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {arguments}");
        let made = Command::new("openssl").args(arguments.split(' ')).current_dir(&folder).output().expect("openssl");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    let certificate = CertificateDer::from_pem_file(folder.path().join("front.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("front.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.with_single_cert(vec![certificate], key).unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            let handshake = acceptor.accept(listener.accept().await.unwrap().0);
            tokio::spawn(async move {
                let mut outside = handshake.await?;
                tokio::io::copy_bidirectional(&mut outside, &mut TcpStream::connect(("127.0.0.1", behind)).await?).await
            });
        }
    });
    (port, folder)
}

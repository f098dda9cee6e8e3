//! One socket to HiveServer2: TLS, the SASL PLAIN login, and a call at a time.

use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::address::{Address, Host};
use super::thrift::{self, Fields, Message, Node, Walker};
use crate::engine::SourceSettings;
use crate::error::{Error, Result};
use crate::scalars::Period;

const SASL_START: u8 = 1;
const SASL_OK: u8 = 2;
const SASL_BAD: u8 = 3;
const SASL_ERROR: u8 = 4;
const SASL_COMPLETE: u8 = 5;
const MAX_SASL_MESSAGE_BYTES: usize = 64 << 10;
/// SASL PLAIN refuses an empty name or password, even on a server that checks neither.
const ANONYMOUS: &str = "anonymous";
/// Such a server reads a login as the start of a long message. It waits for the rest, or hangs up.
const NO_SASL_HINT: &str = " during the login; a server without SASL needs ;auth=noSasl in the URL";

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// Opens connections to a source's hosts.
pub(super) struct Dialer {
    pub address: Address,
    tls: Option<TlsConnector>,
    pub timeout: Duration,
}

impl Dialer {
    pub fn new(address: Address, settings: &SourceSettings) -> Result<Self> {
        let tls = address.tls.then(|| crate::engine::tls::client_config(settings)).transpose()?;
        Ok(Self { address, tls: tls.map(|config| Arc::new(config).into()), timeout: settings.connect_timeout() })
    }

    pub fn user(&self) -> &str {
        self.address.user.as_deref().filter(|user| !user.is_empty()).unwrap_or(ANONYMOUS)
    }

    pub fn password(&self) -> Option<&str> {
        self.address.password.as_ref().map(|password| password.expose()).filter(|password| !password.is_empty())
    }

    /// A login module may repeat what it was given.
    pub fn without_password(&self, message: &str) -> String {
        self.password().map_or(message.to_owned(), |password| message.replace(password, "***"))
    }

    pub async fn connect(&self, host: &Host) -> Result<Connection> {
        let mut hint = "";
        let connecting = async {
            let socket =
                self.open_socket(host).await.map_err(|error| Error::unavailable(format!("{host}: {error}")))?;
            let mut connection = Connection::over(socket, host, !self.address.no_sasl);
            if connection.is_framed {
                hint = NO_SASL_HINT;
                self.log_in(&mut connection).await?;
            }
            Ok(connection)
        };
        let outcome = tokio::time::timeout(self.timeout, connecting).await;
        let limit = Period(self.timeout);
        outcome.map_err(|_| Error::unavailable(format!("{host}: no answer in {limit} (connect_timeout){hint}")))?
    }

    async fn open_socket(&self, host: &Host) -> std::io::Result<Box<dyn Socket>> {
        let tcp = TcpStream::connect((host.name.as_str(), host.port)).await?;
        tcp.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Box::new(tcp)) };
        let name = ServerName::try_from(host.name.clone()).map_err(std::io::Error::other)?;
        let secured = tls.connect(name, tcp).await.map_err(|error| std::io::Error::other(format!("TLS: {error}")))?;
        Ok(Box::new(secured))
    }

    async fn log_in(&self, connection: &mut Connection) -> Result<()> {
        let login = format!("\0{}\0{}", self.user(), self.password().unwrap_or(ANONYMOUS));
        let (mechanism, login) = (thrift::sized(b"PLAIN"), thrift::sized(login.as_bytes()));
        connection.write(&[&[SASL_START][..], &mechanism, &[SASL_OK], &login].concat()).await?;

        let hinted =
            |lost: Error| Error::unavailable(format!("{}{NO_SASL_HINT}", lost.engine_message().unwrap_or_default()));
        connection.fill(5).await.map_err(hinted)?;
        let (status, size) = (connection.received[0], thrift::size_at(&connection.received, 1).unwrap_or_default());
        if !matches!(status, SASL_BAD | SASL_ERROR | SASL_COMPLETE) || size > MAX_SASL_MESSAGE_BYTES {
            let host = &connection.host;
            return Err(Error::unavailable(format!(
                "{host} does not answer with SASL PLAIN: check the port and `tls`"
            )));
        }
        connection.fill(5 + size).await?;
        let answer = std::mem::take(&mut connection.received);
        if status == SASL_COMPLETE {
            return Ok(());
        }
        let reason = self.without_password(&String::from_utf8_lossy(&answer[5..5 + size]));
        Err(Error::engine(format!("the login as {} was refused: {reason}", self.user())))
    }
}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    pub host: Host,
    /// After SASL, each message follows its length.
    is_framed: bool,
    received: Vec<u8>,
    walker: Walker,
    /// The method whose reply has not been read. While there is one, no other call can be made.
    pub awaited: Option<&'static str>,
}

impl Connection {
    fn over(socket: Box<dyn Socket>, host: &Host, is_framed: bool) -> Self {
        Self { socket, host: host.clone(), is_framed, received: Vec::new(), walker: Walker::message(), awaited: None }
    }

    pub async fn call(&mut self, method: &'static str, request: Fields) -> Result<Reply> {
        self.awaited = Some(method);
        let message = Fields::default().fields(1, &request).into_message(thrift::CALL, method);
        self.write(&if self.is_framed { thrift::sized(&message) } else { message }).await?;
        self.receive().await
    }

    /// Loses nothing when it is dropped, so a clean-up can read a reply that the caller did not wait for.
    pub async fn receive(&mut self) -> Result<Reply> {
        let start = if self.is_framed { 4 } else { 0 };
        let end = loop {
            let so_far = self.received.get(start..).unwrap_or_default();
            thrift::check_version(so_far)?;
            if let Some(end) = self.walker.end(so_far)? {
                break end;
            }
            if self.is_framed && thrift::size_at(&self.received, 0).is_some_and(|size| size <= so_far.len()) {
                return Err(thrift::malformed("it runs past its frame"));
            }
            self.fill(self.received.len() + 1).await?;
        };
        self.walker = Walker::message();
        let mut bytes = std::mem::take(&mut self.received);
        bytes.drain(..start);
        let message = Message(bytes);
        if end != message.0.len() || self.awaited != Some(message.method()) {
            return Err(thrift::malformed("it does not answer the call"));
        }
        self.awaited = None;
        Ok(Reply(message))
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.socket.write_all(bytes).await.map_err(|error| self.lost(error))?;
        self.socket.flush().await.map_err(|error| self.lost(error))
    }

    async fn fill(&mut self, size: usize) -> Result<()> {
        while self.received.len() < size {
            self.received.reserve(16 << 10);
            if self.socket.read_buf(&mut self.received).await.map_err(|error| self.lost(error))? == 0 {
                return Err(self.lost("the server closed the connection"));
            }
        }
        Ok(())
    }

    fn lost(&self, cause: impl std::fmt::Display) -> Error {
        Error::unavailable(format!("{}: {cause}", self.host))
    }
}

pub(super) struct Reply(pub Message);

impl Reply {
    /// The method's response struct, or the server's words where it refused.
    pub fn response(&self) -> Result<Node<'_>, Refusal> {
        const SUCCESS: i64 = 0;
        const STILL_EXECUTING: i64 = 2;
        const INVALID_HANDLE: i64 = 4;
        let body = self.0.body();
        if !self.0.is_reply() {
            return Err(Refusal::new(body.field(1)));
        }
        let status = body.field(0).field(1);
        match status.field(1).integer() {
            Some(SUCCESS..=STILL_EXECUTING) => Ok(body.field(0)),
            Some(INVALID_HANDLE) => Err(Refusal("Invalid OperationHandle".to_owned())),
            _ => Err(Refusal::new(status.field(5))),
        }
    }

    pub fn size(&self) -> usize {
        self.0.0.len()
    }
}

pub(super) struct Refusal(pub String);

impl Refusal {
    /// A failed task's message goes on with pages of Java stack frames, which are left out.
    pub fn new(message: Node<'_>) -> Self {
        const MAX_LENGTH: usize = 4_000;
        let message = String::from_utf8_lossy(message.binary().unwrap_or(b"it gave no reason"));
        let lines = message.lines().filter(|line| !line.starts_with("\tat ") && !line.starts_with("\t... "));
        Self(lines.flat_map(|line| ['\n'].into_iter().chain(line.chars())).skip(1).take(MAX_LENGTH).collect())
    }

    /// Hive has a status code for this, but sends it as a plain error.
    pub fn is_unknown_handle(&self) -> bool {
        ["Invalid OperationHandle", "Invalid SessionHandle", "Session does not exist", "Operation does not exist"]
            .iter()
            .any(|words| self.0.starts_with(words))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let is_full = refusal.0.starts_with("The background threadpool cannot accept");
        if is_full || refusal.is_unknown_handle() { Self::unavailable(refusal.0) } else { Self::engine(refusal.0) }
    }
}

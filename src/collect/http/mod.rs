//! The HTTP client. It connects only to the address given, and no error of it holds a secret.

mod address;
mod login;

use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ureq::config::AutoHeaderValue;
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, BodyReader, RequestBuilder, Timeout};

use crate::model::VERSION;
use crate::model::settings::Settings;
use crate::model::text::span;
pub use address::Address;
use login::Login;

const MOST_REDIRECTS: usize = 5;
/// A whole answer may take this many times as long as the server may be silent.
const WHOLE_ANSWER: u32 = 10;
/// Enough to tell an answer's format by.
const HEAD_BYTES: u64 = 1 << 16;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(
        "it is no http or https URL; in a password, write '/', '?' and '#' as %2F, %3F and %23"
    )]
    NoUrl,
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("its host's name was not found")]
    NoHost,
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("TLS failed: {0}; for a private CA, set ca_file in a [[server]] of the settings")]
    Tls(String),
    #[error("the server was silent for {}; raise http_timeout_s if it is only slow", span(*.0))]
    Silent(Duration),
    #[error("the answer was not whole after {}; raise http_timeout_s if it is only slow", span(*.0))]
    Slow(Duration),
    #[error("the answer was cut off")]
    CutOff,
    #[error("the answer is not valid HTTP")]
    NoHttp,
    #[error("the server redirects to {0}, which is not followed; give that URL if it is right")]
    Elsewhere(String),
    #[error("the server's redirects lead nowhere")]
    Astray,
    #[error("the server refuses with {0}; check the login in a [[server]] of the settings")]
    Denied(StatusCode),
    #[error("the server answers {0}")]
    Status(StatusCode),
    #[error("the answer is a web page, such as a login form; check the URL and the login")]
    WebPage,
}

pub struct Client {
    agent: Agent,
    login: Login,
    patience: Duration,
}

/// A body that fails, and does not end, where it is cut off.
pub struct Answer {
    pub status: StatusCode,
    head: Cursor<Vec<u8>>,
    rest: BodyReader<'static>,
    patience: Duration,
    deadline: Instant,
    /// It ends where the connection does, so only its last byte can show that it is whole.
    has_no_length: bool,
    last_byte: u8,
}

fn failure(error: ureq::Error, patience: Duration) -> Failure {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        ureq::Error::Timeout(Timeout::Global) => Failure::Slow(patience * WHOLE_ANSWER),
        ureq::Error::Timeout(_) => Failure::Silent(patience),
        ureq::Error::HostNotFound => Failure::NoHost,
        ureq::Error::ConnectionFailed => Failure::Connect(io::ErrorKind::NotConnected.into()),
        ureq::Error::Rustls(error) => Failure::Tls(error.to_string()),
        ureq::Error::Tls(why) => Failure::Tls(why.to_owned()),
        ureq::Error::BodyStalled | ureq::Error::Decompress(..) => Failure::CutOff,
        ureq::Error::Io(error) => {
            match (error.get_ref().and_then(|it| it.downcast_ref::<rustls::Error>()), error.kind())
            {
                (Some(error), _) => Failure::Tls(error.to_string()),
                (_, UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe) => {
                    Failure::CutOff
                }
                _ => Failure::Connect(error),
            }
        }
        _ => Failure::NoHttp,
    }
}

impl Client {
    pub fn new(address: &Address, settings: &Settings) -> Result<Self, Failure> {
        let login = Login::new(address, &settings.servers)?;
        let patience = Duration::from_secs_f64(settings.limits.http_timeout_s.max(0.001));
        // The provider that has post-quantum algorithms is aws-lc, whose build takes minutes.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::new_with_certs(&login.roots));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(format!("fabvet/{VERSION}"))
            .accept_encoding(AutoHeaderValue::None)
            // A server may close one between two requests, which would look like a cut-off answer.
            .max_idle_connections(0)
            .timeout_resolve(Some(patience))
            .timeout_connect(Some(patience))
            .timeout_per_read(Some(patience))
            .timeout_per_write(Some(patience))
            .timeout_global(Some(patience * WHOLE_ANSWER));
        Ok(Self { agent: config.build().new_agent(), login, patience })
    }

    /// For a message that quotes an answer.
    pub fn without_secrets(&self, text: &str) -> String {
        self.login.secrets.hidden_in(text)
    }

    /// The whole of what is at the address.
    pub fn get(&self, address: &Address) -> Result<Answer, Failure> {
        let answer =
            self.ask(address, |url| self.signed(self.agent.get(url.to_ask()), url).call())?;
        match answer.status {
            StatusCode::OK => Ok(answer),
            status => Err(Failure::Status(status)),
        }
    }

    /// A GET with these parameters, whatever the answer's status.
    pub fn query(&self, address: &Address, pairs: &[(&str, &str)]) -> Result<Answer, Failure> {
        self.ask(address, |url| {
            self.signed(self.agent.get(url.to_ask()), url).query_pairs(pairs.iter().copied()).call()
        })
    }

    /// As `query`, for parameters that are too long for a URL.
    pub fn post(&self, address: &Address, form: &[(&str, &str)]) -> Result<Answer, Failure> {
        self.ask(address, |url| {
            self.signed(self.agent.post(url.to_ask()), url).send_form(form.iter().copied())
        })
    }

    fn signed<B>(&self, request: RequestBuilder<B>, address: &Address) -> RequestBuilder<B> {
        match self.login.header.as_ref().filter(|_| self.login.scope.covers(address)) {
            Some(value) => request.header(header::AUTHORIZATION, value),
            None => request,
        }
    }

    fn ask(
        &self,
        first: &Address,
        send: impl Fn(&Address) -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Answer, Failure> {
        let deadline = Instant::now() + self.patience * WHOLE_ANSWER;
        let mut address = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let response = send(&address).map_err(|error| failure(error, self.patience))?;
            let status = response.status();
            log::debug!("{}: {status}", self.without_secrets(&address.to_string()));
            if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
                return Err(Failure::Denied(status));
            }
            if !status.is_redirection() {
                return Answer::new(response, self.patience, deadline);
            }
            let location = response.headers().get(header::LOCATION);
            let next = location.and_then(|it| address.follow(it.to_str().ok()?));
            address = next.ok_or(Failure::Astray)?;
            if !address.has_origin_of(first) {
                return Err(Failure::Elsewhere(self.without_secrets(address.origin())));
            }
        }
        Err(Failure::Astray)
    }
}

impl Answer {
    fn new(
        response: Response<Body>,
        patience: Duration,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let status = response.status();
        let is_chunked = response.headers().contains_key(header::TRANSFER_ENCODING);
        let body = response.into_body();
        let mut answer = Self {
            status,
            has_no_length: status.is_success() && !is_chunked && body.content_length().is_none(),
            head: Cursor::default(),
            rest: body.into_reader(),
            patience,
            deadline,
            last_byte: b'\n',
        };
        let head = answer.up_to(HEAD_BYTES)?;
        let start = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&head).trim_ascii_start();
        let is_page = ["<!doctype html", "<html", "<head", "<body"].iter().any(|mark| {
            start.get(..mark.len()).is_some_and(|it| it.eq_ignore_ascii_case(mark.as_bytes()))
        });
        if is_page && status.is_success() {
            return Err(Failure::WebPage);
        }
        answer.head = Cursor::new(head);
        Ok(answer)
    }

    /// The body, or so many bytes of it.
    pub fn up_to(&mut self, most: u64) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        match self.take(most).read_to_end(&mut bytes) {
            Ok(_) => Ok(bytes),
            Err(error) => Err(error.downcast().unwrap_or(Failure::CutOff)),
        }
    }
}

impl Read for Answer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let kept = self.head.read(buffer)?;
        if kept > 0 || buffer.is_empty() {
            return Ok(kept);
        }
        if Instant::now() > self.deadline {
            return Err(io::Error::other(Failure::Slow(self.patience * WHOLE_ANSWER)));
        }
        let count = self.rest.read(buffer);
        let count = count.map_err(|it| io::Error::other(failure(it.into(), self.patience)))?;
        match buffer[..count].last() {
            Some(byte) => self.last_byte = *byte,
            None if self.has_no_length && !b"\n}]>\0".contains(&self.last_byte) => {
                return Err(io::Error::other(Failure::CutOff));
            }
            None => {}
        }
        Ok(count)
    }
}

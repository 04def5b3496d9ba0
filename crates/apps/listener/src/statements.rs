//! Carries out one connection's statements, whether they come whole or are prepared first.

use std::{
    fmt::Debug,
    panic::resume_unwind,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use futures::{Sink, SinkExt};
use pgwire::{
    api::{
        ClientInfo, ClientPortalStore, Type,
        portal::{Format, Portal},
        query::{ExtendedQueryHandler, SimpleQueryHandler},
        results::{DescribePortalResponse, DescribeStatementResponse, FieldInfo, Response, Tag},
        stmt::{QueryParser, StoredStatement},
        store::PortalStore,
    },
    error::{PgWireError, PgWireResult},
    messages::{
        PgWireBackendMessage as Reply, extendedquery::Execute, response::TransactionStatus,
        simplequery::Query, startup::ParameterStatus,
    },
};
use priviot_sdk::{Progress, User, queries::Desk};
use priviot_sql::{Command, Description, Fault, Parameter, Question, Settings, Statement};

use crate::{Shared, wire};

/// Parsing and planning recurse.
const STACK_BYTES: usize = 16 << 20;
/// The library reserves room for as many rows as a client asks for at once.
const FETCHED_ROWS_MAX: i32 = 1 << 20;

pub struct Session {
    desk: Arc<tokio::sync::Mutex<Desk>>,
    settings: Mutex<Settings>,
}

#[derive(Clone)]
pub struct Parsed {
    /// Of the whole message, in which an error has its place.
    text: Arc<str>,
    statement: Arc<Statement>,
}

pub struct Parser;

/// Whoever waits for some work. If they stop waiting, the work unwinds at its next sign of progress.
#[derive(Clone, Default)]
struct Waiter(Arc<AtomicBool>);

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl User for Waiter {
    fn progress(&self, _: Progress) {
        if self.0.load(Ordering::Relaxed) {
            resume_unwind(Box::new("cancelled"));
        }
    }
}

async fn on_thread<T: Send + 'static>(
    text: &str,
    work: impl FnOnce(&Waiter) -> Result<T, Fault> + Send + 'static,
) -> PgWireResult<T> {
    let waiter = Waiter::default();
    let user = waiter.clone();
    let (finish, finished) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || finish.send(work(&user)).is_ok())?;
    let ending =
        finished.await.map_err(|_| wire::error("XX000", "the query ended unexpectedly"))?;
    ending.map_err(|fault| wire::fault(fault, text))
}

async fn parse(text: &str) -> PgWireResult<Vec<Parsed>> {
    let shared = Arc::<str>::from(text);
    let parse = move |_: &Waiter| {
        let statements = priviot_sql::parse(&shared)?.into_iter();
        Ok(statements
            .map(|statement| Parsed { text: shared.clone(), statement: statement.into() })
            .collect())
    };
    on_thread(text, parse).await
}

impl Session {
    pub fn new(shared: &Shared, settings: Settings) -> Self {
        Self { desk: shared.desk.clone(), settings: settings.into() }
    }

    fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn ask<T: Send + 'static>(
        &self,
        parsed: &Parsed,
        parameters: Vec<Parameter>,
        ask: fn(&mut Desk, Question<'_>, &dyn User) -> Result<T, Fault>,
    ) -> PgWireResult<T> {
        let settings = self.settings().clone();
        let statement = parsed.statement.clone();
        let mut desk = self.desk.clone().lock_owned().await;
        let work = move |user: &Waiter| {
            ask(
                &mut desk,
                Question { statement: &statement, parameters: &parameters, settings: &settings },
                user,
            )
        };
        on_thread(&parsed.text, work).await
    }

    async fn describe(
        &self,
        parsed: &Parsed,
        parameters: Vec<Parameter>,
    ) -> PgWireResult<Description> {
        if !parsed.statement.command.returns_rows() {
            return Ok(Description::default());
        }
        self.ask(parsed, parameters, Desk::describe).await
    }

    /// With the type of each parameter: the client's, or else that which its use asks for.
    async fn describe_prepared(
        &self,
        stored: &StoredStatement<Parsed>,
    ) -> PgWireResult<(Description, Vec<Type>)> {
        let count = stored.statement.statement.parameters.max(stored.parameter_types.len());
        let declared = |index: usize| stored.parameter_types.get(index).cloned().flatten();
        let open =
            (0..count).map(|index| Parameter::Open(wire::own_type(declared(index).as_ref())));
        let description = self.describe(&stored.statement, open.collect()).await?;
        let inferred = |index: usize| {
            description.parameters.get(index).map_or(Type::TEXT, |own| wire::parameter_type(*own))
        };
        let types =
            (0..count).map(|index| declared(index).unwrap_or_else(|| inferred(index))).collect();
        Ok((description, types))
    }

    async fn parameters(&self, portal: &Portal<Parsed>) -> PgWireResult<Vec<Parameter>> {
        let mut types = portal.statement.parameter_types.clone();
        types.resize(portal.parameters.len(), None);
        let is_binary = |index: usize| wire::is_binary(&portal.parameter_format, index);
        if (0..types.len()).any(|index| {
            is_binary(index) && types[index].is_none() && portal.parameters[index].is_some()
        }) {
            let (_, inferred) = self.describe_prepared(&portal.statement).await?;
            types.iter_mut().zip(inferred).for_each(|(own, inferred)| *own = Some(inferred));
        }
        let given = portal.parameters.iter().zip(&types).enumerate();
        given
            .map(|(index, (bytes, ty))| {
                wire::parameter(bytes.as_deref(), ty.as_ref(), is_binary(index))
            })
            .collect()
    }

    async fn execute<C>(
        &self,
        client: &mut C,
        parsed: &Parsed,
        parameters: Vec<Parameter>,
        format: &Format,
    ) -> PgWireResult<Response>
    where
        C: ClientInfo + ClientPortalStore<PortalStore: PortalStore> + Sink<Reply> + Unpin + Send,
        PgWireError: From<C::Error>,
    {
        let has_failed = client.transaction_status() == TransactionStatus::Error;
        Ok(match &parsed.statement.command {
            Command::Rollback | Command::Commit if has_failed => {
                Response::TransactionEnd(Tag::new("ROLLBACK"))
            }
            _ if has_failed => {
                return Err(wire::error(
                    "25P02",
                    "the transaction has failed, and takes only ROLLBACK",
                ));
            }
            Command::Begin => Response::TransactionStart(Tag::new("BEGIN")),
            Command::Commit => Response::TransactionEnd(Tag::new("COMMIT")),
            Command::Rollback => Response::TransactionEnd(Tag::new("ROLLBACK")),
            Command::RollbackToSavepoint => Response::Execution(Tag::new("ROLLBACK")),
            Command::Nothing(tag) => Response::Execution(Tag::new(tag)),
            Command::Deallocate(name) => {
                name.iter().for_each(|name| client.portal_store().rm_statement(name));
                Response::Execution(Tag::new(if name.is_some() {
                    "DEALLOCATE"
                } else {
                    "DEALLOCATE ALL"
                }))
            }
            Command::Set(name, value) => {
                self.settings()
                    .set(name, value.as_deref())
                    .map_err(|fault| wire::fault(fault, &parsed.text))?;
                let zone = self.settings().zone.name.clone();
                client
                    .feed(Reply::ParameterStatus(ParameterStatus::new("TimeZone".into(), zone)))
                    .await?;
                Response::Execution(Tag::new("SET"))
            }
            Command::Select | Command::Explain | Command::Show(_) => {
                let answer = self.ask(parsed, parameters, Desk::answer).await?;
                for notice in wire::notices(&answer.origin) {
                    client.feed(Reply::NoticeResponse(notice.into())).await?;
                }
                Response::Query(wire::rows(answer.table, format))
            }
        })
    }
}

#[async_trait]
impl SimpleQueryHandler for Session {
    async fn on_query<C>(&self, client: &mut C, query: Query) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<Reply> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        // The library knows no way from a failed transaction back into a sound one.
        if client.transaction_status() == TransactionStatus::Error
            && parse(&query.query)
                .await?
                .first()
                .is_some_and(|own| own.statement.command == Command::RollbackToSavepoint)
        {
            client.set_transaction_status(TransactionStatus::Transaction);
        }
        self._on_query(client, query).await
    }

    async fn do_query<C>(&self, client: &mut C, text: &str) -> PgWireResult<Vec<Response>>
    where
        C: ClientInfo + ClientPortalStore + Sink<Reply> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let mut responses = Vec::new();
        for parsed in parse(text).await? {
            match self.execute(client, &parsed, Vec::new(), &Format::UnifiedText).await {
                Ok(response @ Response::TransactionEnd(_)) => {
                    client.set_transaction_status(TransactionStatus::Idle);
                    responses.push(response);
                }
                Ok(response) => responses.push(response),
                Err(error) => {
                    responses.push(Response::Error(Box::new(error.into())));
                    break;
                }
            }
        }
        Ok(if responses.is_empty() { vec![Response::EmptyQuery] } else { responses })
    }
}

#[async_trait]
impl ExtendedQueryHandler for Session {
    type Statement = Parsed;
    type QueryParser = Parser;

    fn query_parser(&self) -> Arc<Parser> {
        Arc::new(Parser)
    }

    async fn on_execute<C>(&self, client: &mut C, mut message: Execute) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<Reply> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Parsed>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        message.max_rows = message.max_rows.clamp(0, FETCHED_ROWS_MAX);
        self._on_execute(client, message).await
    }

    async fn do_describe_statement<C>(
        &self,
        _: &mut C,
        stored: &StoredStatement<Parsed>,
    ) -> PgWireResult<DescribeStatementResponse>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        let (description, types) = self.describe_prepared(stored).await?;
        Ok(DescribeStatementResponse::new(
            types,
            wire::fields(&description.columns, &Format::UnifiedText),
        ))
    }

    async fn do_describe_portal<C>(
        &self,
        client: &mut C,
        portal: &Portal<Parsed>,
    ) -> PgWireResult<DescribePortalResponse>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        if client.transaction_status() == TransactionStatus::Error {
            return Ok(DescribePortalResponse::new(Vec::new()));
        }
        let description =
            self.describe(&portal.statement.statement, self.parameters(portal).await?).await?;
        Ok(DescribePortalResponse::new(wire::fields(
            &description.columns,
            &portal.result_column_format,
        )))
    }

    async fn do_query<C>(
        &self,
        client: &mut C,
        portal: &Portal<Parsed>,
        _: usize,
    ) -> PgWireResult<Response>
    where
        C: ClientInfo + ClientPortalStore + Sink<Reply> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Parsed>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let parameters = self.parameters(portal).await?;
        self.execute(client, &portal.statement.statement, parameters, &portal.result_column_format)
            .await
    }
}

#[async_trait]
impl QueryParser for Parser {
    type Statement = Parsed;

    async fn parse_sql<C>(
        &self,
        _: &C,
        text: &str,
        _: &[Option<Type>],
    ) -> PgWireResult<Option<Parsed>>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        let mut statements = parse(text).await?;
        if statements.len() > 1 {
            return Err(wire::error(
                "42601",
                "a prepared statement is one statement, and this text has several",
            ));
        }
        Ok(statements.pop())
    }

    // Only the library's own ways to describe call these two, and the session replaces those.
    fn get_parameter_types(&self, _: &Parsed) -> PgWireResult<Vec<Type>> {
        Ok(Vec::new())
    }

    fn get_result_schema(&self, _: &Parsed, _: Option<&Format>) -> PgWireResult<Vec<FieldInfo>> {
        Ok(Vec::new())
    }
}

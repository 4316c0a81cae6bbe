from .client.asynchronous import AsyncClient as AsyncClient
from .client.blocking import Client as Client
from .client.connection import Tls as Tls
from .client.transfer import ServerError as ServerError

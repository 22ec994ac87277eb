import contextlib
import os
from typing import Annotated

from fastapi import Depends, FastAPI
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from shop import rates
from shop.models import Customer, Order

PAGE = 20

engine = create_async_engine("sqlite+aiosqlite:///" + os.environ["SHOP_DATABASE"])
new_session = async_sessionmaker(engine)


@contextlib.asynccontextmanager
async def lifespan(app):
    yield
    await engine.dispose()


async def open_session():
    async with new_session() as session:
        yield session


app = FastAPI(lifespan=lifespan)
Session = Annotated[AsyncSession, Depends(open_session)]


async def describe(session, order):
    customer = await session.get(Customer, order.customer_id)  # The N+1: a query for each order.
    return {"number": order.id, "customer": customer.name, "price": order.cents / 100}


@app.get("/orders/{page}")
async def list_orders(page: int, session: Session):
    query = select(Order).order_by(Order.id).offset(page * PAGE).limit(PAGE)
    rows = []
    for order in await session.scalars(query):
        rows.append(await describe(session, order))
    return {"orders": rows}


@app.get("/quote/{number}/{currency}")
async def quote(number: int, currency: str, session: Session):
    order = await session.get(Order, number)
    return {"price": await rates.convert(order.cents, currency)}

from django.http import JsonResponse

from shop import rates
from shop.models import Order

PAGE = 20


def describe(order):
    return {
        "number": order.id,
        "customer": order.customer.name,  # The N+1: a query for each order.
        "price": order.cents / 100,
    }


def list_orders(request, page):
    rows = []
    for order in Order.objects.order_by("id")[page * PAGE : (page + 1) * PAGE]:
        rows.append(describe(order))
    return JsonResponse({"orders": rows})


def quote(request, number, currency):
    order = Order.objects.get(id=number)
    return JsonResponse({"price": rates.convert(order.cents, currency)})

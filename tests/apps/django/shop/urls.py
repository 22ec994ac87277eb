from django.urls import path

from shop import views

urlpatterns = [
    path("orders/<int:page>", views.list_orders),
    path("quote/<int:number>/<currency>", views.quote),
]

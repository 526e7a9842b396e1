import threading


def nap():
    threading.Event().wait(0.2)


nap()

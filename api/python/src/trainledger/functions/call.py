"""The main program of a pod that calls a user's function. function_command() ships this file there.

The user's functions and classes become its globals, where pickle and a spawned process look for them. So it has none
of its own that they could replace.
"""

if __name__ == "__main__":
    __import__("trainledger_rebuilding").run(globals())
elif __name__ == "__mp_main__":
    __import__("trainledger_rebuilding").load(globals())

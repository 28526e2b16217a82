"""Chess: replay legal moves from a given position.

No move captures, because the earlier moves of a captured piece would not matter to the answer.
"""

import chess

from rlm_harness.tasks.generated.draw import Draw

PROMPT = """\
Replay a sequence of chess moves and give the final position.

Start position (FEN): {start}

Moves ({count}, in UCI notation, which gives the square that a piece leaves and then the square it moves to):
{moves}

Every move is legal, and none captures, castles or promotes. Play them all, in order.

Give the piece placement after the last move as the first field of a FEN: ranks 8 to 1 separated by "/", \
capitals for White, and a digit for each run of empty squares. End your reply with one line of this form:
solution = <piece placement>"""

_OPENING_MOVES = 16
# Without captures, the pawns can advance 32 squares in all. Spreading those over the game keeps the 75-move rule
# from ending it, and leaves a mark of each stretch of it on the final position.
_OPENING_ADVANCE = 8
_LATER_ADVANCE = 22


def write(draw: Draw, horizon: int) -> tuple[str, str]:
    while True:
        board = chess.Board()
        opening = _play(draw, board, _OPENING_MOVES, _OPENING_ADVANCE)
        start = board.fen()
        if opening and (moves := _play(draw, board, horizon, _LATER_ADVANCE)):
            return PROMPT.format(start=start, count=horizon, moves=" ".join(moves)), board.board_fen()


def _play(draw: Draw, board: chess.Board, count: int, advance: int) -> list[str] | None:
    """Make `count` moves that advance pawns by about `advance` squares, or give None at a dead end."""
    moves, advanced, seen = [], 0, {_placement(board)}
    for number in range(1, count + 1):
        movers = chess.BB_ALL if advanced * count < advance * number else chess.BB_ALL & ~board.pawns
        move = _push_quiet_move(draw, board, movers, seen)
        if move is None or board.halfmove_clock >= 150:
            return None
        if board.piece_type_at(move.to_square) == chess.PAWN:
            advanced += chess.square_distance(move.from_square, move.to_square)
        moves.append(move.uci())
    return moves


def _push_quiet_move(draw: Draw, board: chess.Board, movers: int, seen: set[tuple[int, ...]]) -> chess.Move | None:
    """Make a move that neither checks nor returns to an earlier position, which would cancel the moves between."""
    candidates = board.generate_pseudo_legal_moves(movers, chess.BB_ALL & ~board.occupied)
    # Sorted, so that the game does not depend on the order in which the library lists moves.
    for move in draw.shuffled(sorted(candidates, key=lambda move: (move.from_square, move.to_square))):
        if move.promotion or board.is_castling(move) or board.is_en_passant(move) or not board.is_legal(move):
            continue
        board.push(move)
        if not board.is_check() and _placement(board) not in seen:
            seen.add(_placement(board))
            return move
        board.pop()
    return None


def _placement(board: chess.Board) -> tuple[int, ...]:
    return (
        board.occupied_co[chess.WHITE],
        board.pawns,
        board.knights,
        board.bishops,
        board.rooks,
        board.queens,
        board.kings,
    )

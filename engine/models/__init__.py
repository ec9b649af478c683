"""Tables, and their reading and writing. Other packages import from here."""

from engine.models.accounts import ApiKey, AuditEntry, Invitation, Teammate, Throttle, Token, User
from engine.models.assistant import AssistantKey
from engine.models.attributions import Attribution
from engine.models.base import Base, Json, StudioOwned, new_id
from engine.models.campaigns import CAMPAIGN_PREFIX, Campaign, CampaignPart, CampaignPick
from engine.models.connections import CONNECTION_SOURCE, Memo, Notice, SavedConnection
from engine.models.conversations import Conversation, SavedReply
from engine.models.definitions import Definitions, load_definitions
from engine.models.designs import StoredDesign
from engine.models.erased_ids import ErasedId
from engine.models.events import (
    FROM_THE_FEED,
    RECORDS_IMPORTED,
    Event,
    FeedAlert,
    Input,
    IntakePeriod,
    RefusedRequest,
    SetAside,
)
from engine.models.figures import IntroOffer, MemberProgress, StoredFigures
from engine.models.formats import show, show_date, show_money, show_time
from engine.models.holds import Hold
from engine.models.identities import DistinctPair, Identity, UnmatchedEvent
from engine.models.images import Image
from engine.models.imports import Import, ImportFile, ImportPart, ImportProblem
from engine.models.installation import Installation
from engine.models.jobs import BacktestSample, ExportPart, Job
from engine.models.journeys import UNFINISHED, Brake, HistoryRow, Journey, Refusal
from engine.models.kept_emails import KeptEmail
from engine.models.lookups import AnyQuery, count_rows, first_rows, get_row, is_among, matching, rows_by_id
from engine.models.member_locations import MemberLocation
from engine.models.members import (
    SEARCH_WORDS,
    Consent,
    ErasedOptOut,
    Geocode,
    Member,
    Note,
    PageLink,
    with_email,
)
from engine.models.messages import (
    NO_STUDIO,
    PREVIEW,
    SYSTEM_QUEUE,
    AccountRouteState,
    Message,
    MessageHold,
    OutboxRow,
    RouteState,
    SavedProvider,
    Suppression,
    SystemEmail,
)
from engine.models.pages import SIGNUP_LIFETIME, Signup, SignupForm
from engine.models.records import RECORD_MODELS, Booking, Membership, Order, Package, Record
from engine.models.replies import Reply, ReplyPicture, replies_of
from engine.models.results import ALL_TIME, WHOLE, Participant
from engine.models.risk import AtRisk, RiskModel
from engine.models.rollouts import Rollout
from engine.models.rows import (
    BY_IDS,
    as_json,
    column_types,
    columns_of,
    fetch,
    insert_all,
    plain,
    update_all,
)
from engine.models.send_counts import SendCount
from engine.models.snapshots import Snapshots
from engine.models.studios import (
    CustomField,
    Endpoint,
    Keyed,
    Location,
    Page,
    Segment,
    Studio,
    Template,
    Term,
)
from engine.models.suggestions import SuggestedMember
from engine.models.tasks import StaffTask
from engine.models.tenancy import TenancyError, across_studios, scope_to, studio_id_of
from engine.models.uses import DeletedKey, Uses
from engine.models.visit_totals import VisitTotals
from engine.models.workflows import DraftEdit, StatusChange, Workflow, WorkflowVersion
